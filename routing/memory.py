"""What was said earlier in a conversation, within a budget."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakValueDictionary

from django import db
from django.conf import settings

from agents import database
from agents.base import FALLBACK, Message, PastCall
from routing.classify.intent import Previous
from routing.errors import DatabaseDown
from routing.models import Conversation, Exchange
from routing.outcome import Outcome
from routing.request import Request

MAX_EXCHANGES = 50
_GAP = "\n[…]\n"


@dataclass
class Tally:
    """A conversation's requests so far. Those in flight share one, so they count each other."""

    requests: int = 0


@dataclass(frozen=True)
class Memory:
    conversation: str
    tally: Tally
    history: Sequence[Message] = ()
    previous: Previous | None = None


class Memories:
    def __init__(self) -> None:
        self._tallies: WeakValueDictionary[uuid.UUID, Tally] = WeakValueDictionary()

    async def recall(self, request: Request) -> Memory:
        name = request.conversation or uuid.uuid4().hex
        pk = Conversation.pk_for(request.access.caller, name)
        tally = self._tallies.setdefault(pk, Tally())
        if not request.conversation:
            return Memory(name, tally)
        try:
            stored, history, previous = await database.run(_load, pk)
        except db.Error as error:
            raise DatabaseDown from error
        tally.requests = max(tally.requests, stored)
        return Memory(name, tally, history, previous)


def _load(pk: uuid.UUID) -> tuple[int, list[Message], Previous | None]:
    exchanges = Exchange.objects.filter(conversation=pk)
    newest_first = list(exchanges.order_by("-pk")[:MAX_EXCHANGES])
    history = trim(filter(None, map(_messages, newest_first)), settings.HUB_HISTORY_CHARS)
    return exchanges.count(), history, _previous(newest_first)


def _previous(newest_first: Iterable[Exchange]) -> Previous | None:
    """Whom the router last chose, even if a stand-in answered. A "thanks" in between does not end that.

    Of several parts, one that asked a question comes first.
    """
    for age, exchange in enumerate(newest_first):
        found = [
            Previous(part["intent"], asked=age == 0 and "?" in part["response"].rstrip().rpartition("\n")[2])
            for part in reversed(exchange.parts)
            if part["intent"] != FALLBACK
        ]
        if found:
            return max(found, key=lambda previous: previous.asked)
    return None


def _messages(exchange: Exchange) -> list[Message]:
    # Sending a refused message again would have every later turn refused too.
    if exchange.parts and all(part["outcome"] == Outcome.REFUSED for part in exchange.parts):
        return []
    # The hub's notices are not an agent's words, and a model would imitate them.
    said = [part for part in exchange.parts if part["outcome"] not in (Outcome.UNCONFIGURED, Outcome.UNAVAILABLE)]
    replies = [
        Message("assistant", part["response"], part["agent"], tuple(map(_past_call, part["calls"])))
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
    shortened = [replace(message, calls=()) for message in exchange]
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
