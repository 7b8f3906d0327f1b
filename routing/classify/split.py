"""Splitting finds several requests in one message. Quoted and pasted text is never cut."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.support.quoting import Passage, unquoted
from routing.classify import keywords
from routing.classify.classifier import MAX_CHARS, Classifier, Cut, Guess
from routing.classify.intent import Intent, RoutingQuery, Stage
from routing.classify.words import CODE, words

# These two bound the work on a message: it has so many parts at most, and so many cuts are weighed in each.
MAX_PARTS = 4
MAX_CUTS = 3
# A request has at least so many words.
MIN_WORDS = 3

_POINTS_AHEAD = re.compile(r"\b(?:this|these|following|below)\b", re.IGNORECASE)
_JOIN = r"(?:and|also|then|plus|but|after that|afterwards)\b"
_JOINT = re.compile(
    r"(?=[\s;,\u3002\uff1b\uff1f\uff01])"  # only to pass over other characters quickly
    rf"(?:(?<=[.?!])\s+|[;,]\s+|(?<!\s)\s++(?={_JOIN})|[\u3002\uff1b\uff1f\uff01])(?:{_JOIN},?\s+)*",
    re.IGNORECASE,
)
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
class _Halves:
    first: RoutedClause
    second: RoutedClause
    # The chance that they are two requests.
    chance: float


class Splitter:
    """This splits one passage. It reads the text once for all its cuts."""

    def __init__(self, masked: str, among: Mapping[str, AgentSpec], classifier: Classifier | None) -> None:
        self._masked = masked
        self._among = among
        self._classifier = classifier
        self._joints = list(_JOINT.finditer(masked))
        # How many words, and how many stretches with a code or a pointer, come before each edge of a joint.
        self._words = {0: 0}
        self._pointers = {0: 0}
        if self._joints:
            self._count_words()
        self.cuts = self._cuts_between(0, len(masked))

    def may_hold_two(self) -> bool:
        """Return whether any cut is worth routing."""
        return bool(self._classifier and self._classifier.likely_cuts(self._masked, self.cuts))

    def split(self, whole: RoutedClause) -> list[RoutedClause]:
        clauses = [whole]
        at = 0
        while at < len(clauses) < MAX_PARTS:
            parts = self._halve(clauses[at])
            clauses[at : at + 1] = parts
            if len(parts) == 1:
                at += 1
        return clauses

    def _halve(self, whole: RoutedClause) -> list[RoutedClause]:
        """Return the clause's two requests, or itself. Either way, the confidence allows for that being wrong."""
        cuts = self._cuts_between(whole.start, whole.end)
        if self._classifier and whole.guess:
            cuts = self._classifier.likely_cuts(whole.guess.text, cuts)
        tried = []
        for cut in cuts:
            if halves := self._route_halves(whole, cut):
                tried.append(halves)
        if not tried:
            return [whole]
        best = max(tried, key=lambda halves: halves.first.intent.confidence * halves.second.intent.confidence)
        if best.chance > 0.5:
            return [_discounted(best.first, best.chance), _discounted(best.second, best.chance)]
        return [_discounted(whole, 1 - best.chance)]

    def _route_halves(self, whole: RoutedClause, cut: Cut) -> _Halves | None:
        """Route both sides of the cut. Return None unless each is for some agent."""
        # The shorter is the likelier to be for no agent, which saves encoding the other.
        shorter = min(cut.first, cut.second, key=len)
        if self._route(shorter)[0].agent == FALLBACK:
            return None
        first = RoutedClause(whole.start, cut.joint.start(), *self._route(cut.first))
        second = RoutedClause(cut.joint.end(), whole.end, *self._route(cut.second))
        if FALLBACK in (first.intent.agent, second.intent.agent):
            return None
        return _Halves(first, second, self._chance_of_two(whole, first, second, cut))

    def _route(self, text: str) -> tuple[Intent, Guess | None]:
        if intent := keywords.match(text, self._among.values()):
            return intent, None
        if not self._classifier:
            return Intent(FALLBACK, 0.0, Stage.KEYWORD, "No keyword matched."), None
        guess = self._classifier.guess(text)
        return guess.intent(self._among), guess

    def _chance_of_two(self, whole: RoutedClause, first: RoutedClause, second: RoutedClause, cut: Cut) -> float:
        if first.intent.agent == second.intent.agent:
            return 0
        if self._classifier and whole.guess and first.guess and second.guess:
            return self._classifier.chance_of_two(whole.guess.text, cut)
        # A keyword is an override, so it takes more than a comma to set part of the message free of it.
        weaker = min(first.intent.confidence, second.intent.confidence)
        return float(weaker >= 0.9 and cut.joint[0].strip() != ",")

    def _cuts_between(self, start: int, end: int) -> Sequence[Cut]:
        """Return the most even cuts of those that leave enough for a request on either side."""

        def shorter_side(joint: re.Match[str]) -> int:
            return min(self._length(start, joint.start()), self._length(joint.end(), end))

        inside = [joint for joint in self._joints if start <= joint.start() and joint.end() <= end]
        usable = [joint for joint in inside if shorter_side(joint) >= MIN_WORDS]
        usable.sort(key=shorter_side, reverse=True)
        cuts = []
        for joint in usable[:MAX_CUTS]:
            first = unquoted(self._masked[start : joint.start()])
            second = unquoted(self._masked[joint.end() : end])
            statements = sum(bool(_STATEMENT.match(side[:MAX_CHARS])) for side in (first, second))
            cuts.append(Cut(joint, first, second, statements, adds_another=bool(_ADDS_ANOTHER.search(joint[0]))))
        return cuts

    def _count_words(self) -> None:
        edges = [0]
        for joint in self._joints:
            edges += joint.span()
        edges.append(len(self._masked))
        for start, end in pairwise(edges):
            stretch = unquoted(self._masked[start:end])
            self._words[end] = self._words[start] + len(words(stretch))
            self._pointers[end] = self._pointers[start] + bool(CODE.search(stretch) or _POINTS_AHEAD.search(stretch))

    def _length(self, start: int, end: int) -> int:
        """Count the words. A code or a pointer stands for more, so "refund A17" and "translate this" are enough."""
        return self._words[end] - self._words[start] + (self._pointers[end] > self._pointers[start])


def end_before(masked: str, start: int) -> int:
    """Return where the clause before the one at `start` ends, less the words that join them."""
    for joint in _JOINT.finditer(masked, 0, start):
        if joint.end() == start:
            return joint.start()
    return start


def shares(query: RoutingQuery, passage: Passage, clauses: Sequence[RoutedClause]) -> list[Intent]:
    """Return each clause's intent with its share of the message.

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
    """Return the place of the part that introduces the text outside the passage."""
    last = len(subjects) - 1
    is_same_sentence = after[:1].isspace() and not passage.masked.rstrip().endswith((".", "?", "!"))
    runs_on = is_same_sentence and after.lstrip(" \t")[:1] not in ("", "\r", "\n")
    if runs_on or (after.strip() and _POINTS_AHEAD.search(subjects[last])):
        return last
    candidates = [at for at in range(len(subjects)) if harmless[at]] or [last]
    pointing = [at for at in candidates if _POINTS_AHEAD.search(subjects[at])]
    if pointing:
        return pointing[0]
    if after.startswith((":", "\uff1a")):
        return last
    if after.strip():
        return candidates[-1]
    return candidates[0]


def _discounted(clause: RoutedClause, chance: float) -> RoutedClause:
    return replace(clause, intent=replace(clause.intent, confidence=clause.intent.confidence * chance))
