"""Finds several requests in one message. Quoted and pasted text is never cut."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from agents.base import FALLBACK
from agents.support.quoting import Passage, unquoted
from routing.classify.classifier import MAX_CHARS, Classifier, CutWording, Guess
from routing.classify.cuts import POINTS_AHEAD, Cuts
from routing.classify.intent import Intent, RoutingQuery

MAX_PARTS = 4
CUTS_TRIED = 3

# "My card was declined, how do I get a new one?" has one request, and its background.
_STATEMENT = re.compile(
    r"\W*(?:so|because|i|we|my|our|the|it|there|this|that|they|he|she|someone)\b"
    r"(?!.*\b(?:need|want|like to|would like|please|can you|could you)\b)",
    re.IGNORECASE,
)
_ADDS_ANOTHER = re.compile("then|also|plus|after", re.IGNORECASE)


@dataclass(frozen=True)
class RoutedClause:
    start: int
    end: int
    intent: Intent
    # None when a keyword decided.
    guess: Guess | None


@dataclass(frozen=True)
class Halves:
    first: RoutedClause
    second: RoutedClause
    # What stood between them.
    joint: str
    wording: CutWording


class Judge(Protocol):
    def is_spent(self) -> bool:
        """Whether this message has had its share of the model's time."""

    def route(self, words: str) -> tuple[Intent, Guess | None]:
        """One clause. The guess is None when a keyword decided."""

    def rules_out(self, whole: str, first: str, second: str, wording: CutWording) -> bool:
        """Whether a glance shows that these halves are one request, so that they need not be routed."""


def split(cuts: Cuts, whole: RoutedClause, judge: Judge, model: Classifier[Any] | None) -> list[RoutedClause]:
    clauses = [whole]
    at = 0
    while at < len(clauses) < MAX_PARTS:
        parts = _halve(cuts, clauses[at], judge, model)
        clauses[at : at + 1] = parts
        if len(parts) == 1:
            at += 1
    return clauses


def is_ruled_out(cuts: Cuts, judge: Judge) -> bool:
    """Whether a glance at each cut that `split` would try shows that the message is one request."""
    message = cuts.masked
    tried = cuts.between(0, len(message))[:CUTS_TRIED]
    return all(judge.rules_out(message, *_read_halves(message, 0, cut, len(message))) for cut in tried)


def shares(query: RoutingQuery, passage: Passage, clauses: Sequence[RoutedClause]) -> list[Intent]:
    """Each clause's intent with its share of the message.

    What lies outside the passage is dictated or pasted. One part gets it, and later ones see it as history.
    """
    before, after = query.text[: passage.start], query.text[passage.end :]
    body = query.text[passage.start : passage.end]
    texts = [body[clause.start : clause.end].strip() for clause in clauses]
    subjects = [unquoted(passage.masked[clause.start : clause.end]) for clause in clauses]
    harmless = [clause.intent.agent not in query.acting for clause in clauses]
    owner = _introducer(subjects, harmless, passage, after)
    texts[owner] = f"{before}{texts[owner]}{after}"
    return [
        replace(clause.intent, text=share, subject=subject)
        for clause, share, subject in zip(clauses, texts, subjects, strict=True)
    ]


def _introducer(subjects: Sequence[str], harmless: Sequence[bool], passage: Passage, after: str) -> int:
    """The part that introduces the text outside the passage."""
    last = len(subjects) - 1
    is_same_sentence = after[:1].isspace() and not passage.masked.rstrip().endswith((".", "?", "!"))
    runs_on = is_same_sentence and after.lstrip(" \t")[:1] not in ("", "\r", "\n")
    if runs_on or (after.strip() and POINTS_AHEAD.search(subjects[last])):
        return last
    candidates = [at for at in range(len(subjects)) if harmless[at]] or [last]
    pointing = [at for at in candidates if POINTS_AHEAD.search(subjects[at])]
    if pointing:
        return pointing[0]
    if after.startswith((":", "\uff1a")):
        return last
    return candidates[-1] if after.strip() else candidates[0]


def _halve(cuts: Cuts, whole: RoutedClause, judge: Judge, model: Classifier[Any] | None) -> list[RoutedClause]:
    """Its two requests, or itself. Either way, the confidence allows for that being the wrong choice."""
    tried = []
    for cut in cuts.between(whole.start, whole.end)[:CUTS_TRIED]:
        if judge.is_spent():
            break
        if halves := _route_halves(cuts.masked, whole, cut, judge):
            tried.append(halves)
    if not tried:
        return [whole]
    best = max(tried, key=lambda halves: halves.first.intent.confidence * halves.second.intent.confidence)
    chance = _chance_of_two(whole, best, model)
    if chance > 0.5:
        return [_discounted(best.first, chance), _discounted(best.second, chance)]
    return [_discounted(whole, 1 - chance)]


def _route_halves(masked: str, whole: RoutedClause, cut: re.Match[str], judge: Judge) -> Halves | None:
    """None unless each is for some agent."""
    spans = [(whole.start, cut.start()), (cut.end(), whole.end)]
    first, second, wording = _read_halves(masked, whole.start, cut, whole.end)
    if whole.guess and judge.rules_out(whole.guess.text, first, second, wording):
        return None
    texts = dict(zip(spans, (first, second), strict=True))
    routed = {}
    # The shorter is the likelier to be for no agent, which saves encoding the other.
    for span in sorted(spans, key=lambda span: span[1] - span[0]):
        routed[span] = RoutedClause(*span, *judge.route(texts[span]))
        if routed[span].intent.agent == FALLBACK:
            return None
    return Halves(routed[spans[0]], routed[spans[1]], cut[0], wording)


def _read_halves(masked: str, start: int, cut: re.Match[str], end: int) -> tuple[str, str, CutWording]:
    first, second = unquoted(masked[start : cut.start()]), unquoted(masked[cut.end() : end])
    statements = sum(bool(_STATEMENT.match(text[:MAX_CHARS])) for text in (first, second))
    return first, second, CutWording(statements, adds_another=bool(_ADDS_ANOTHER.search(cut[0])))


def _chance_of_two(whole: RoutedClause, halves: Halves, model: Classifier[Any] | None) -> float:
    first, second = halves.first, halves.second
    if first.intent.agent == second.intent.agent:
        return 0
    if model and whole.guess and first.guess and second.guess:
        return model.chance_of_two(whole.guess, first.guess, second.guess, halves.wording)
    # A keyword is an override, so it takes more than a comma to set part of the message free of it.
    weaker = min(first.intent.confidence, second.intent.confidence)
    return float(weaker >= 0.9 and halves.joint.strip() != ",")


def _discounted(clause: RoutedClause, chance: float) -> RoutedClause:
    return replace(clause, intent=replace(clause.intent, confidence=clause.intent.confidence * chance))
