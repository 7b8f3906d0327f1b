"""What was said earlier in a conversation, within a budget."""

import uuid
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakValueDictionary

from django import db
from django.conf import settings

from agents.base import FALLBACK, Caller, Message, PastCall
from agents.support import database
from routing.classify.intent import PreviousAgent
from routing.conversations import fingerprints
from routing.conversations.unlogged import UnloggedText
from routing.errors import DatabaseDown
from routing.models import Conversation, Exchange
from routing.models.outcome import Outcome
from routing.pipeline.request import HubRequest

MAX_EXCHANGES = 50
MAX_ALIKE = 5
_GAP = "\n[…]\n"


@dataclass
class RequestCount:
    """A conversation's requests so far. Those in flight share one, so they count each other."""

    requests: int = 0
    # None for a new one, which no other request can know of.
    conversation: uuid.UUID | None = None
    # The exchange that a stateless request in flight is following.
    continued: int | None = None


@dataclass(frozen=True)
class ConversationMemory:
    conversation: str
    request_count: RequestCount
    history: Sequence[Message] = ()
    previous: PreviousAgent | None = None
    # `Turn.state`, by agent. Turns change it in place.
    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The newest exchange that has a reply.
    last: int | None = None
    # Any reply may repeat an earlier message, so a conversation that has unlogged text stays unlogged.
    has_unlogged: bool = False


class ConversationStore:
    def __init__(self, unlogged: UnloggedText, is_talking: Callable[[uuid.UUID], Awaitable[bool]]) -> None:
        """`is_talking` tells whether any worker has a request of that conversation in flight."""
        self._unlogged = unlogged
        self._is_talking = is_talking
        self._request_counts: WeakValueDictionary[uuid.UUID, RequestCount] = WeakValueDictionary()

    async def recall(self, request: HubRequest) -> ConversationMemory:
        try:
            if request.conversation:
                memory = await self._recall(request.access.caller, request.conversation)
            elif request.history:
                memory = await self._recognise(request.access.caller, request.history)
            else:
                memory = self._begin(request.access.caller)
        except db.Error as error:
            raise DatabaseDown from error
        return memory if request.history is None else replace(memory, history=request.history)

    def _request_count(self, caller: Caller, name: str) -> RequestCount:
        return self._request_counts.setdefault(Conversation.pk_for(caller, name), RequestCount())

    def _begin(self, caller: Caller) -> ConversationMemory:
        return ConversationMemory(name := uuid.uuid4().hex, self._request_count(caller, name))

    async def _recall(self, caller: Caller, name: str) -> ConversationMemory:
        request_count = self._request_count(caller, name)
        request_count.conversation = Conversation.pk_for(caller, name)
        newest_first, count = await database.run_with_timeout(_newest, request_count.conversation)
        request_count.requests = max(request_count.requests, count)
        has_unlogged = await self._unlogged.restore(newest_first)
        parts = [part for exchange in reversed(newest_first) for part in exchange.parts]
        return ConversationMemory(
            name,
            request_count,
            history=trim(filter(None, map(_messages, newest_first)), settings.HUB_HISTORY_CHARS),
            previous=_previous(newest_first),
            states={agent: state for part in parts for agent, state in part["states"].items()},
            last=next((each.pk for each in newest_first if any(part["response"] for part in each.parts)), None),
            has_unlogged=has_unlogged,
        )

    async def _recognise(self, caller: Caller, history: Sequence[Message]) -> ConversationMemory:
        """A conversation is continued only from its very end, and by one request.

        People who share a key may well have said the same so far, and must not share what comes next.
        """
        fingerprint, thread = fingerprints.fingerprints(caller, history)
        alike = Exchange.objects.filter(fingerprint=fingerprint).select_related("conversation").order_by("-pk")
        found: list[Exchange] = await database.run_with_timeout(list, alike[:MAX_ALIKE])
        for exchange in found:
            if exchange.thread == thread and not await self._is_talking(exchange.conversation_id):
                memory = await self._recall(caller, exchange.conversation.name)
                if memory.last == exchange.pk != memory.request_count.continued:
                    return memory
        return replace(self._begin(caller), previous=_previous(found[:1]))


def _newest(conversation: uuid.UUID) -> tuple[list[Exchange], int]:
    """Newest first, and how many there are in all."""
    exchanges = Exchange.objects.filter(conversation=conversation)
    found = list(exchanges.order_by("-pk")[:MAX_EXCHANGES])
    return found, len(found) if len(found) < MAX_EXCHANGES else exchanges.count()


def _previous(newest_first: Iterable[Exchange]) -> PreviousAgent | None:
    """Whom the router last chose, even if a stand-in answered. A "thanks" in between does not end that.

    Of several parts, one that asked a question comes first.
    """
    for age, exchange in enumerate(newest_first):
        found = [
            PreviousAgent.after(part["intent"], "" if age else part["response"])
            for part in reversed(exchange.parts)
            if part["intent"] != FALLBACK
        ]
        if found:
            return max(found, key=lambda previous: previous.asked)
    return None


def _messages(exchange: Exchange) -> list[Message]:
    if not exchange.message:  # it was not logged, and is no longer kept
        return []
    # Sending a refused message again would have every later turn refused too.
    if exchange.parts and all(part["outcome"] == Outcome.REFUSED and not part["calls"] for part in exchange.parts):
        return []
    # The hub's notices are not an agent's words, and a model would imitate them.
    said = [part for part in exchange.parts if part["outcome"] not in (Outcome.UNCONFIGURED, Outcome.UNAVAILABLE)]
    replies = [
        Message(
            "assistant",
            part["response"],
            part["agent"],
            tuple(map(_past_call, part["calls"])),
            part.get("reasoning", {}),
        )
        for part in said
        if part["response"] or part["calls"]
    ]
    return [Message("user", exchange.message), *replies]


def _past_call(call: dict[str, Any]) -> PastCall:
    # Nine letters and digits is the one form of id that every provider takes.
    return PastCall(call["id"][-9:], call["tool"], call["args"], call["result"])


def _size(message: Message) -> int:
    return len(message.text) + sum(len(str(call.args)) + len(call.result) for call in message.calls)


def trim(newest_first: Iterable[Sequence[Message]], budget: int) -> list[Message]:
    """The newest whole exchanges that fit in `budget` characters, oldest first.

    The last exchange is what a follow-up refers to, so if it is too long by itself it loses its tool calls
    and its middles instead.
    """
    kept: list[Message] = []
    for exchange in newest_first:
        size = sum(map(_size, exchange))
        if size > budget:
            return kept or _shorten(exchange, budget)
        kept[:0] = exchange
        budget -= size
    return kept


def _shorten(exchange: Sequence[Message], budget: int) -> list[Message]:
    shortened = [replace(message, calls=(), reasoning={}) for message in exchange]
    # Shortest first, so that what a short message leaves of its share goes to the long ones.
    order = sorted(range(len(exchange)), key=lambda at: len(exchange[at].text))
    for done, at in enumerate(order):
        share, text = budget // (len(order) - done), exchange[at].text
        if len(text) > share:
            if (half := (share - len(_GAP)) // 2) < 1:
                return []
            shortened[at] = replace(shortened[at], text=text[:half] + _GAP + text[-half:])
        budget -= len(shortened[at].text)
    return shortened
