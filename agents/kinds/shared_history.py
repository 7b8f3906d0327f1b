"""`share_history`: tells a remote agent what was said with other agents, each thing once.

The history slides, and a client's own history names no agents. So what the remote agent knows is kept in
`turn.state` as a digest of each message, and not as a position.
"""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from dataclasses import replace

from agents.base import Agent, Message, Progress, Turn
from agents.files import File
from agents.kinds.base import AWAITS_ANSWER
from agents.kinds.digests import text_digest

MAX_SHARED_EXCHANGES = 50
MAX_SHARED_CHARS = 50_000

# All in the message's one text. Frameworks keep metadata from their models, and LangGraph all text parts but the last.
_WITH_HISTORY = """\
Earlier conversation between the user and other agents. It is background only, and not the request:

{transcript}

The request to answer now:

{request}"""


class HistorySharingAgent(Agent):
    """Wraps a remote agent, and puts what that has not heard in front of the message."""

    def __init__(self, remote: Agent) -> None:
        super().__init__(remote.id)
        self._remote = remote

    async def reply(self, turn: Turn) -> AsyncIterator[str | File | Progress]:
        exchanges = _group_by_exchange(turn.history)[-MAX_SHARED_EXCHANGES:]
        known = Counter(turn.state.get("told", []))
        untold = [message for exchange in exchanges for message in self._untold(exchange, known)]
        # A task that waits takes the whole text for its answer, so the news is kept for a later turn.
        is_held_back = bool(untold and turn.state.get(AWAITS_ANSWER))
        text = turn.text
        if untold and not is_held_back:
            text = _WITH_HISTORY.format(transcript=_transcript(untold), request=turn.text)

        answer = ""
        pieces = self._remote.reply(replace(turn, text=text))
        try:
            async for piece in pieces:
                if isinstance(piece, str):
                    answer += piece
                yield piece
        finally:
            if isinstance(pieces, AsyncGenerator):
                await pieces.aclose()

        # Only an answer shows that the remote agent has kept what it was told.
        if answer.strip():
            exchanges.append([Message("user", turn.text), Message("assistant", answer)])
            told = [message for exchange in exchanges for message in exchange]
            if is_held_back:
                told = [message for message in told if not any(message is each for each in untold)]
            turn.state["told"] = [_message_digest(message) for message in told]

    def _untold(self, exchange: list[Message], known: Counter[str]) -> list[Message]:
        """What to tell of one exchange. Each digest in `known` is used up, so words that are said again are new."""
        new = []
        for message in exchange:
            digest = _message_digest(message)
            if known[digest]:
                known[digest] -= 1
            else:
                new.append(message)
        if not any(message.agent == self.id for message in exchange):
            return exchange if new else []

        # It answered a part of this message itself.
        replies = [message for message in new if message.role == "assistant" and message.agent != self.id]
        if not replies:
            return []
        return [message for message in exchange if message.role == "user"] + replies


def _group_by_exchange(history: Sequence[Message]) -> list[list[Message]]:
    """Each of the user's messages with the replies to it. Tool calls stay in the hub."""
    exchanges: list[list[Message]] = []
    for message in history:
        if not message.text.strip():
            continue
        if message.role == "user" or not exchanges:
            exchanges.append([])
        exchanges[-1].append(message)
    return exchanges


def _message_digest(message: Message) -> str:
    return text_digest(f"{message.role}:{message.text}")


def _transcript(messages: Sequence[Message]) -> str:
    """Every line is quoted, so that none can pass for the request. If it is too long, the oldest part is left out."""
    text = "\n".join(f"{_speaker(message)}: {message.text}" for message in messages)
    if len(text) > MAX_SHARED_CHARS:
        text = "[…]" + text[-MAX_SHARED_CHARS:]
    return "\n".join(f"> {line}" for line in text.splitlines())


def _speaker(message: Message) -> str:
    if message.role == "user":
        return "User"
    if message.agent:
        return f"Agent {message.agent}"
    return "Agent"
