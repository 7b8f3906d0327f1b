"""The agent that gets what no other agent fits. It says what the hub can do and pretends nothing."""

import re
from collections.abc import AsyncIterator

from agents.base import Agent, Turn
from agents.errors import AgentError, Fault
from agents.plugins import agent

_GREETING = re.compile(
    r"\W*(hi|hello|hey|heya|hiya|howdy|yo|greetings|(good )?(morning|afternoon|evening)|good day)\b", re.IGNORECASE
)
_THANKS = re.compile(r"\b(thanks|thank you|thx|cheers|appreciated?)\b", re.IGNORECASE)
_FAREWELL = re.compile(r"\b(bye|goodbye|good night|see you|that's all)\b", re.IGNORECASE)
_ABOUT_THE_HUB = re.compile(r"\b(help|what can (you|i)|(who|what) (are|do) you|agents)\b", re.IGNORECASE)
_PLEASANTRY_WORDS = 8
_MAX_LISTED = 30


@agent("fallback")
class Fallback(Agent):
    async def reply(self, turn: Turn) -> AsyncIterator[str]:
        turn.report.ignored.extend(turn.parameters)
        text = turn.text if len(turn.text.split()) <= _PLEASANTRY_WORDS else ""
        if turn.intent not in ("", self.id):
            raise AgentError(Fault.DECLINED, "the hub itself explains why an agent cannot answer")
        if _GREETING.match(text):
            yield f"Hello! {_offer(turn)}"
        elif _FAREWELL.search(text):
            yield "Goodbye!"
        elif _THANKS.search(text):
            yield "You're welcome!"
        elif _ABOUT_THE_HUB.search(text):
            yield _offer(turn)
        else:
            yield f"I couldn't tell which agent should take that. {_offer(turn)}"


def _offer(turn: Turn) -> str:
    if not turn.committee:
        return "This hub has no agents for you yet. Ask an admin."
    lines = [f"- `{name}`" + (f": {about}" if about else "") for name, about in turn.committee.items()]
    if len(lines) > _MAX_LISTED:
        lines[_MAX_LISTED:] = [f"- and {len(lines) - _MAX_LISTED:,} more"]
    return "I pass each message to the agent that suits it:\n\n" + "\n".join(lines)
