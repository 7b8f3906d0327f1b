"""Turns a conversation's stored exchanges into the history that an agent gets, within a budget."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from types import MappingProxyType

from agents.base import FALLBACK, Message, PastCall
from agents.marks import UNMARKED, Marks
from routing.classify.intent import PreviousAgent, Stage
from routing.marks import outside, showing
from routing.marks.rows import part_marks
from routing.models import Exchange
from routing.models.outcome import Outcome
from routing.models.records import ExchangePart, results_for_history, without_asides

_GAP = "\n[…]\n"


def history_of(newest_first: Sequence[Exchange], budget: int, private: frozenset[str], count: int = 0) -> list[Message]:
    """Return the newest messages that fit. The conversation has had `count` exchanges, which may be more than these."""
    results = results_in(newest_first)
    count = max(count, len(newest_first))
    numbered = {}
    said: list[Message] = []
    for age, exchange in enumerate(newest_first):
        said[:0] = [replace(each, exchange=exchange.pk) for each in messages_of(exchange, private, results)]
        # What went on from a client's results is kept or left out with the message that it answers.
        if said and (said[0].role == "user" or age == len(newest_first) - 1):
            numbered[count - age], said = said, []
    return trim(numbered, budget, has_older=count > len(newest_first))


def task_in(newest_first: Sequence[Exchange]) -> Sequence[Exchange]:
    """Return the newest exchanges, back to the one whose request they have gone on with after a yes or a result."""
    for age, (exchange, before) in enumerate(pairwise(newest_first)):
        earlier_calls = {call.id for part in before.parts for call in part.calls}
        is_yes = any(call.id in earlier_calls for part in exchange.parts for call in part.calls)
        if exchange.typed and not (is_yes or exchange.brings_results):
            return newest_first[: age + 1]
    return newest_first


def results_in(exchanges: Iterable[Exchange]) -> dict[str, str]:
    """Return what a client's tools returned, by the id of the call."""
    parts = [part for exchange in exchanges if not exchange.is_withheld for part in exchange.parts]
    return {call.id: call.result for part in parts for call in part.results}


def previous_agent(newest_first: Sequence[Exchange]) -> PreviousAgent | None:
    """Return whom the last message went to, even if a stand-in answered. A "thanks" in between does not end that."""
    previous = _last_chosen(newest_first)
    parts = [part for exchange in newest_first for part in exchange.parts]
    if previous and any(part.stage == Stage.HAND_OVER and part.intent == previous.agent for part in parts):
        return replace(previous, was_handed=True)
    return previous


def _last_chosen(newest_first: Iterable[Exchange]) -> PreviousAgent | None:
    """Return the last agent that was chosen, other than `fallback`. Of several, one that asked a question wins."""
    for age, exchange in enumerate(newest_first):
        kept = [part for part in exchange.parts if part.outcome != Outcome.HANDED_OVER]
        parts = [part for part in reversed(kept) if part.intent != FALLBACK]
        if parts and age:  # any question of its own is no longer the last word
            return PreviousAgent(parts[0].intent, in_doubt=True)
        if parts:
            return max(map(_agent_after, parts), key=lambda previous: previous.asked)
    return None


def _agent_after(part: ExchangePart) -> PreviousAgent:
    unconfirmed = part.inferred and part.outcome == Outcome.AWAITING_APPROVAL
    return PreviousAgent.after(part.intent, part.response, in_doubt=part.inferred, unconfirmed=unconfirmed)


def messages_of(
    exchange: Exchange,
    private: frozenset[str],
    results: Mapping[str, str] = MappingProxyType({}),
    *,
    whole: bool = False,
) -> list[Message]:
    """Return the exchange's messages, each with its marks. `private` names the agents that are private now.

    A client's `results` go with the calls that they answer. Long results are cut short, unless they are wanted `whole`.
    """
    if exchange.is_withheld:  # and no longer kept in memory either
        return []
    if any(part.only_forwards for part in exchange.parts):  # to the model, its call is simply followed by the result
        return []
    replies = partial(_replies, results=results, whole=whole)
    # Sending a refused message again would have every later turn refused too.
    answering = [part for part in exchange.parts if part.outcome != Outcome.HANDED_OVER]
    if answering and all(part.outcome == Outcome.REFUSED and not part.calls for part in answering):
        return []
    marks = [part_marks([part], private) for part in exchange.parts]
    sent = [file.info() for file in exchange.files]
    joined = UNMARKED.join(*marks)
    if showing.is_private(joined) and all(part.text for part in exchange.parts):
        messages = []
        for part, mark in zip(exchange.parts, marks, strict=True):
            if part.stage != Stage.HAND_OVER:
                messages.append(Message("user", part.text, marks=mark))
            messages += replies(part, mark)
        if sent:  # they may have been for any of the parts
            messages.insert(0, Message("user", "", marks=joined, attached=sent))
        return messages
    if not exchange.parts and exchange.typed:  # it was stopped before it had marks of its own
        joined = outside.marks_of_sent(exchange.message)
    messages = []
    if exchange.typed or not exchange.brings_results:
        messages.append(Message("user", exchange.message, marks=joined, attached=sent, typed=exchange.typed))
    for part, mark in zip(exchange.parts, marks, strict=True):
        messages += replies(part, mark)
    return messages


def _replies(part: ExchangePart, mark: Marks, results: Mapping[str, str], whole: bool) -> list[Message]:
    # The hub's notices are not an agent's words, and a model would imitate them.
    if part.outcome in (Outcome.UNCONFIGURED, Outcome.UNAVAILABLE):
        return []
    replies = [Message("assistant", aside.text, marks=aside.marks) for aside in part.asides]
    text = without_asides(part.response, part.asides)
    returned_text = [results.get(call.id, call.result) for call in part.calls]
    shown = returned_text if whole else results_for_history(returned_text)
    # Nine letters and digits is the one form of id that every provider takes.
    calls = [
        PastCall(call.id[-9:], call.tool, call.args, result) for call, result in zip(part.calls, shown, strict=True)
    ]
    if any(call.id in results for call in part.calls):
        mark = mark.join(Marks.from_source(outside.CLIENT))
    if text or calls or part.files:
        returned = [file.info() for file in part.files]
        replies.append(Message("assistant", text, part.agent, tuple(calls), part.reasoning, mark, attached=returned))
    return replies


def rounds_of(history: Sequence[Message]) -> list[list[Message]]:
    """Cut a history before each message of the user's."""
    rounds: list[list[Message]] = []
    for message in history:
        if message.role == "user" or not rounds:
            rounds.append([])
        rounds[-1].append(message)
    return rounds


def size_of(messages: Iterable[Message]) -> int:
    return sum(map(_size, messages))


def _size(message: Message) -> int:
    return len(message.text) + sum(len(str(call.args)) + len(call.result) for call in message.calls)


def trim(newest_first: Mapping[int, Sequence[Message]], budget: int, *, has_older: bool = False) -> list[Message]:
    """Return whole exchanges that fit in `budget` characters, oldest first. Each is given by its number."""
    exchanges = list(newest_first.values())
    kept = _fitting(exchanges, budget)
    if exchanges and not kept:
        return _shorten(exchanges[0], budget)
    if has_older or kept < len(exchanges):
        kept = _steady_length(list(newest_first)[:kept])
    return [message for exchange in reversed(exchanges[:kept]) for message in exchange]


def _fitting(newest_first: Sequence[Sequence[Message]], budget: int) -> int:
    """Return how many whole exchanges fit in `budget` characters."""
    for fitting, exchange in enumerate(newest_first):
        budget -= size_of(exchange)
        if budget < 0:
            return fitting
    return len(newest_first)


def _steady_length(numbers: Sequence[int]) -> int:
    """Return how many exchanges to keep of a full history, whose numbers are given newest first.

    A provider caches a request by its start, which therefore must not move with every turn. So it is the exchange in
    the older half whose number is divisible by the highest power of two.
    """
    older_half = range(len(numbers) // 2, len(numbers))
    return 1 + max(older_half, key=lambda age: numbers[age] & -numbers[age], default=-1)


def _shorten(exchange: Sequence[Message], budget: int) -> list[Message]:
    """A follow-up refers to the last exchange, so one that is too long by itself loses its calls and its middles."""
    shortened = [replace(message, calls=(), reasoning={}, exchange=0) for message in exchange]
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
