"""Turns a conversation's stored exchanges into the history that an agent gets, within a budget."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from agents.base import FALLBACK, Message, PastCall
from agents.marks import UNMARKED, Marks
from routing.classify.intent import PreviousAgent
from routing.marks import outside, showing
from routing.marks.rows import part_marks
from routing.models import Exchange
from routing.models.outcome import Outcome
from routing.models.records import ExchangePart, without_asides

_GAP = "\n[…]\n"


def history_of(newest_first: Iterable[Exchange], budget: int, private: frozenset[str]) -> list[Message]:
    return trim(filter(None, (messages_of(exchange, private) for exchange in newest_first)), budget)


def previous_agent(newest_first: Iterable[Exchange]) -> PreviousAgent | None:
    """Whom the router last chose, even if a stand-in answered. A "thanks" in between does not end that.

    Of several parts, one that asked a question comes first.
    """
    for age, exchange in enumerate(newest_first):
        parts = [part for part in reversed(exchange.parts) if part.intent != FALLBACK]
        if parts and age:  # any question of its own is no longer the last word
            return PreviousAgent(parts[0].intent, in_doubt=True)
        if parts:
            return max(map(_agent_after, parts), key=lambda previous: previous.asked)
    return None


def _agent_after(part: ExchangePart) -> PreviousAgent:
    unconfirmed = part.inferred and part.outcome == Outcome.AWAITING_APPROVAL
    return PreviousAgent.after(part.intent, part.response, in_doubt=part.inferred, unconfirmed=unconfirmed)


def messages_of(exchange: Exchange, private: frozenset[str]) -> list[Message]:
    """Return the exchange's messages, each with its marks. `private` names the agents that are private now."""
    if exchange.is_withheld:  # and no longer kept in memory either
        return []
    # Sending a refused message again would have every later turn refused too.
    if exchange.parts and all(part.outcome == Outcome.REFUSED and not part.calls for part in exchange.parts):
        return []
    marks = [part_marks([part], private) for part in exchange.parts]
    sent = [file.info() for file in exchange.files]
    whole = UNMARKED.join(*marks)
    if showing.is_private(whole) and all(part.text for part in exchange.parts):
        messages = []
        for part, mark in zip(exchange.parts, marks, strict=True):
            messages += [Message("user", part.text, marks=mark), *_replies(part, mark)]
        if sent:  # they may have been for any of the parts
            messages.insert(0, Message("user", "", marks=whole, attached=sent))
        return messages
    if not exchange.parts and exchange.typed:  # it was stopped before it had marks of its own
        whole = outside.marks_of_sent(exchange.message)
    messages = [Message("user", exchange.message, marks=whole, attached=sent, typed=exchange.typed)]
    for part, mark in zip(exchange.parts, marks, strict=True):
        messages += _replies(part, mark)
    return messages


def _replies(part: ExchangePart, mark: Marks) -> list[Message]:
    # The hub's notices are not an agent's words, and a model would imitate them.
    if part.outcome in (Outcome.UNCONFIGURED, Outcome.UNAVAILABLE):
        return []
    replies = [Message("assistant", aside.text, marks=aside.marks) for aside in part.asides]
    text = without_asides(part.response, part.asides)
    # Nine letters and digits is the one form of id that every provider takes.
    calls = tuple(PastCall(call.id[-9:], call.tool, call.args, call.result) for call in part.calls)
    if text or calls or part.files:
        returned = [file.info() for file in part.files]
        replies.append(Message("assistant", text, part.agent, calls, part.reasoning, mark, attached=returned))
    return replies


def size_of(messages: Iterable[Message]) -> int:
    return sum(map(_size, messages))


def _size(message: Message) -> int:
    return len(message.text) + sum(len(str(call.args)) + len(call.result) for call in message.calls)


def trim(newest_first: Iterable[Sequence[Message]], budget: int) -> list[Message]:
    """The newest whole exchanges that fit in `budget` characters, oldest first.

    The last exchange is what a follow-up refers to, so if it is too long by itself it loses its tool calls
    and its middles instead.
    """
    kept: list[Message] = []
    for exchange in newest_first:
        size = size_of(exchange)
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
