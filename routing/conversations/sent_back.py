"""What a client sends back has lost its marks, so the hub finds them again in its own records."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from django import db
from django.db.models import Max, Q, QuerySet

from agents.base import WITHHELD, Caller, Message
from agents.marks import UNMARKED, Marks
from agents.support import database
from routing.conversations.fingerprints import round_digests
from routing.conversations.history import messages_of, rounds_of
from routing.conversations.unlogged import UnloggedText
from routing.errors import DatabaseDown
from routing.marks import outside
from routing.marks.rows import part_marks, reply_marks
from routing.marks.showing import is_private
from routing.models import Exchange

DIGESTS_PER_QUERY = 300
# How many of the newest messages that the hub has no record of are routed, to see whom they were for.
MAX_ROUTED_TURNS = 10
# How many of the caller's exchanges are looked for in a prompt for `task`.
RECENT_EXCHANGES = 200
# A shorter text, such as "yes", would be found in any prompt.
MIN_QUOTED_CHARS = 8

# It returns the agents that a message would be routed to.
AgentsFor = Callable[[str], Awaitable[set[str]]]
# One message of the user's and the replies to it. A client may have cut either off.
Round = list[Message]


class SentBack:
    def __init__(self, caller: Caller, private: frozenset[str], unlogged: UnloggedText) -> None:
        self._caller = caller
        self._private = private
        self._unlogged = unlogged

    async def marked(self, history: Sequence[Message], agents_for: AgentsFor) -> list[Message]:
        """Return the history with its marks. A reply that the hub has no record of is outside content."""
        rounds = rounds_of(history)
        # A pair's digest finds the very exchange. A single one finds a private one of which the client changed a half.
        keys = await asyncio.to_thread(lambda: [round_digests(self._caller, each) for each in rounds])
        known = await self._find([key for pair, singles in keys for key in (pair, *singles)])
        turns_left = MAX_ROUTED_TURNS if self._private else 0
        newest_first = []
        for said, (pair, singles) in zip(reversed(rounds), reversed(keys), strict=True):
            is_recorded = bool(known[pair]) and [message.role for message in said] == ["user", "assistant"]
            # Every reply that is only calls has the same digest, which therefore tells nothing.
            telling = [digest for each, digest in zip(said, singles, strict=True) if each.text or not each.calls]
            alike = [exchange for digest in telling for exchange in known[digest]]
            if known[pair]:
                said = await self._as_recorded(said, known[pair], alike)
            elif alike:
                said = self._all_marked(said, alike)
            elif turns_left and said[0].role == "user":
                turns_left -= 1
                possible = self._private & await agents_for(said[0].text)
                marks = UNMARKED.join(*(Marks.private_to([agent]) for agent in possible))
                said = [replace(message, marks=marks) for message in said]
            newest_first.append([_with_own_marks(message, is_recorded=is_recorded) for message in said])
        return [message for said in reversed(newest_first) for message in said]

    async def without_quotes(self, prompt: str) -> str:
        """Take private text out of a prompt for `task`, in which a front end quotes the chat to get a title."""
        recent = Exchange.objects.filter(conversation__owner=self._caller.id).order_by("-pk")[:RECENT_EXCHANGES]
        exchanges = [each for each in await _read(recent) if is_private(reply_marks(each, self._private))]
        await self._unlogged.restore(exchanges)
        texts: set[str] = set()
        for exchange in exchanges:
            texts.update(each.text.strip() for each in messages_of(exchange, self._private) if is_private(each.marks))
            if is_private(part_marks(exchange.parts, self._private)):
                texts.add(exchange.message.strip())
        return await asyncio.to_thread(_withhold, prompt, texts)

    async def _find(self, keys: Sequence[str]) -> defaultdict[str, list[Exchange]]:
        known = defaultdict(list)
        for start in range(0, len(keys), DIGESTS_PER_QUERY):
            some = keys[start : start + DIGESTS_PER_QUERY]
            matches = _newest_by("fingerprint", some)
            matches |= _newest_by("message_digest", some) | _newest_by("reply_digest", some)
            for exchange in await _read(Exchange.objects.filter(matches)):
                for key in (exchange.fingerprint, exchange.message_digest, exchange.reply_digest):
                    known[key].append(exchange)
        return known

    async def _as_recorded(self, said: Round, exchanges: Sequence[Exchange], alike: Sequence[Exchange]) -> Round:
        """Of a reply that was private only in part, the record tells which part."""
        newest = max(exchanges, key=lambda exchange: exchange.pk)
        # A reply that went on from a client's results, or was continued, may have begun with other agents' words.
        exchanges = [*exchanges, *(each for each in alike if _is_mixed(each) and _may_go_on_from(newest, each))]
        if newest.typed and _is_mixed(newest) and len(said) == 2 and is_private(reply_marks(newest, self._private)):
            await self._unlogged.restore([newest])
            if not newest.is_withheld:
                return [replace(each, calls=(), reasoning={}) for each in messages_of(newest, self._private)]
        return self._all_marked(said, exchanges)

    def _all_marked(self, said: Round, exchanges: Sequence[Exchange]) -> Round:
        marks = UNMARKED.join(*(reply_marks(exchange, self._private) for exchange in exchanges))
        return [replace(message, marks=marks) for message in said]


def _is_mixed(exchange: Exchange) -> bool:
    return len(exchange.parts) > 1 or any(part.asides for part in exchange.parts)


def _may_go_on_from(exchange: Exchange, other: Exchange) -> bool:
    return not exchange.typed or exchange.conversation_id == other.conversation_id


def _with_own_marks(message: Message, *, is_recorded: bool) -> Message:
    if message.role == "user":
        own = outside.marks_of_sent(message.text)
    else:  # its calls are the client's own, with their results
        own = UNMARKED if is_recorded and not message.calls else Marks.from_source(outside.CLIENT)
    return replace(message, marks=message.marks.join(own))


def _newest_by(column: str, keys: Sequence[str]) -> Q:
    """Match one row for each key, however often people who share a key have said the same."""
    found = Exchange.objects.filter(**{f"{column}__in": keys}).order_by().values(column)
    return Q(pk__in=found.annotate(newest=Max("pk")).values("newest"))


def _withhold(prompt: str, texts: set[str]) -> str:
    for text in sorted(texts, key=len, reverse=True):
        if len(text) >= MIN_QUOTED_CHARS:
            prompt = prompt.replace(text, WITHHELD)
    return prompt


async def _read(exchanges: QuerySet[Exchange]) -> list[Exchange]:
    try:
        return await database.run_with_timeout(list, exchanges)
    except db.Error as error:
        raise DatabaseDown from error
