"""Finds several requests in one message. Quoted and pasted text is never cut."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from agents.base import FALLBACK
from agents.support.quoting import Passage, unquoted
from routing.classify.classifier import MAX_CHARS, CutWording, Guess
from routing.classify.cuts import POINTS_AHEAD, Cuts
from routing.classify.intent import Intent, RoutingQuery

MAX_PARTS = 4
CUTS_TRIED = 3
# Under this chance of two requests at a glance, the halves are not routed.
RULED_OUT = 0.04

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
class PossibleCut:
    # What stands between its two sides.
    joint: re.Match[str]
    first: str
    second: str
    wording: CutWording
    # That it parts two requests, at a glance. None if the judge cannot tell so.
    chance: float | None = None


@dataclass(frozen=True)
class Halves:
    first: RoutedClause
    second: RoutedClause
    # That they are two requests.
    chance: float


class Judge(Protocol):
    def is_exhausted(self) -> bool:
        """Whether this request has had its share of the models' time."""

    def within_effort(self, *texts: str) -> "Judge":
        """Itself, or a quicker judge if reading these would take more than is left of that share."""

    def route(self, words: str) -> tuple[Intent, Guess | None]:
        """One clause. The guess is None when a keyword decided."""

    def chance_of_two(self, whole: str, first: str, second: str, wording: CutWording) -> float:
        """That `whole` holds these two requests."""

    def glance(self, whole: str, first: str, second: str, wording: CutWording) -> float | None:
        """A rough `chance_of_two`, if there is one to be had without routing the halves."""


def split(cuts: Cuts, whole: RoutedClause, judge: Judge) -> list[RoutedClause]:
    clauses = [whole]
    at = 0
    while at < len(clauses) < MAX_PARTS and not judge.is_exhausted():
        parts = _halve(cuts, clauses[at], judge)
        clauses[at : at + 1] = parts
        if len(parts) == 1:
            at += 1
    return clauses


def is_ruled_out(cuts: Cuts, judge: Judge) -> bool:
    """Whether a glance at each cut that `split` would try shows that the message is one request."""
    message = cuts.masked
    return not _likeliest_first(_possible_cuts(cuts, 0, len(message)), message, judge)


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


def _halve(cuts: Cuts, whole: RoutedClause, judge: Judge) -> list[RoutedClause]:
    """Its two requests, or itself. Either way, the confidence allows for that being the wrong choice."""
    possible = _possible_cuts(cuts, whole.start, whole.end)
    if whole.guess:
        possible = _likeliest_first(possible, whole.guess.text, judge)
    tried = []
    for cut in possible:
        if judge.is_exhausted():
            break
        if halves := _route_halves(whole, cut, judge):
            tried.append(halves)
            # A glance picks the cut better than the halves' confidence does.
            if cut.chance is not None:
                break
    if not tried:
        return [whole]
    best = max(tried, key=lambda halves: halves.first.intent.confidence * halves.second.intent.confidence)
    if best.chance > 0.5:
        return [_discounted(best.first, best.chance), _discounted(best.second, best.chance)]
    return [_discounted(whole, 1 - best.chance)]


def _possible_cuts(cuts: Cuts, start: int, end: int) -> list[PossibleCut]:
    possible = []
    for joint in cuts.between(start, end)[:CUTS_TRIED]:
        first, second = unquoted(cuts.masked[start : joint.start()]), unquoted(cuts.masked[joint.end() : end])
        statements = sum(bool(_STATEMENT.match(text[:MAX_CHARS])) for text in (first, second))
        wording = CutWording(statements, adds_another=bool(_ADDS_ANOTHER.search(joint[0])))
        possible.append(PossibleCut(joint, first, second, wording))
    return possible


def _likeliest_first(possible: list[PossibleCut], whole: str, judge: Judge) -> list[PossibleCut]:
    """Less those that a glance rules out."""
    glanced = [replace(cut, chance=judge.glance(whole, cut.first, cut.second, cut.wording)) for cut in possible]
    kept = [cut for cut in glanced if cut.chance is None or cut.chance >= RULED_OUT]
    return sorted(kept, key=lambda cut: cut.chance or 0, reverse=True)


def _route_halves(whole: RoutedClause, cut: PossibleCut, judge: Judge) -> Halves | None:
    """None unless each is for some agent."""
    judged_whole = [whole.guess.text] if whole.guess else []
    judge = judge.within_effort(cut.first, cut.second, *judged_whole)
    spans = [(whole.start, cut.joint.start()), (cut.joint.end(), whole.end)]
    texts = dict(zip(spans, (cut.first, cut.second), strict=True))
    routed = {}
    # The shorter is the likelier to be for no agent, which saves encoding the other.
    for span in sorted(spans, key=lambda span: span[1] - span[0]):
        routed[span] = RoutedClause(*span, *judge.route(texts[span]))
        if routed[span].intent.agent == FALLBACK:
            return None
    first, second = routed[spans[0]], routed[spans[1]]
    return Halves(first, second, _chance_of_two(whole, first, second, cut, judge))


def _chance_of_two(
    whole: RoutedClause, first: RoutedClause, second: RoutedClause, cut: PossibleCut, judge: Judge
) -> float:
    if first.intent.agent == second.intent.agent:
        return 0
    if whole.guess and first.guess and second.guess:
        return judge.chance_of_two(whole.guess.text, cut.first, cut.second, cut.wording)
    # A keyword is an override, so it takes more than a comma to set part of the message free of it.
    weaker = min(first.intent.confidence, second.intent.confidence)
    return float(weaker >= 0.9 and cut.joint[0].strip() != ",")


def _discounted(clause: RoutedClause, chance: float) -> RoutedClause:
    return replace(clause, intent=replace(clause.intent, confidence=clause.intent.confidence * chance))
