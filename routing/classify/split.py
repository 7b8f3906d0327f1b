"""Splitting finds several requests in one message. Quoted and pasted text is never cut."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.support.quoting import MASK, Passage, unquoted
from routing.classify import keywords
from routing.classify.classifier import MAX_CHARS, Classifier, Cut, Guess
from routing.classify.intent import Intent, RoutingQuery, Stage
from routing.classify.words import CODE, words

# These two bound the work on a message: it has so many parts at most, and so many cuts are weighed in each.
MAX_PARTS = 4
MAX_CUTS = 3
# A request has at least so many words.
MIN_WORDS = 3
# Two cuts whose merits are nearer than this are a close call.
CLOSE = 2.0

# These add up to the log-odds that a request opens after a joint. Under the last, a list is taken to go on.
ANY_JOINT = -1.2
FIRM_JOINT = 3.2
COMMA_AND_WORD = 4.0
COMMA = 0.8
ENDS_LIST = -1.5
BEFORE_FRAGMENT = -1.4
INSIDE_REQUEST = -5.0
# This is the share of a lone word's own evidence that counts against the joint after it.
LONE_WORD = 0.7
LEAST_OPENING = -4.0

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
# Its full stop may end no sentence, as in "Dr. Singh".
_ABBREVIATION = re.compile(r"\b[A-Z][a-z]{1,2}\.$")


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
    merit: float

    @property
    def are_two(self) -> bool:
        return self.chance > 0.5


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
        # The words before each joint, back to the one before it, and lastly those after them all.
        self._stretches: list[list[str]] = []
        self._openings: dict[int, float] = {}
        if self._joints:
            self._read_stretches()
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
        return _rejoined(clauses)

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
        best, *others = sorted(tried, key=lambda halves: (halves.are_two, halves.merit), reverse=True)
        if any(self._is_close_call(best, other) for other in others):
            return [_discounted(whole, 1 - min(best.chance, 0.5))]
        if best.are_two:
            return [_discounted(best.first, best.chance), _discounted(best.second, best.chance)]
        return [_discounted(whole, 1 - best.chance)]

    def _is_close_call(self, best: _Halves, other: _Halves) -> bool:
        """Return whether the other cut is about as good, and so near that only one of them can be right."""
        earlier, later = sorted([best, other], key=lambda halves: halves.first.end)
        is_near = self._length(earlier.second.start, later.first.end) < MIN_WORDS
        return is_near and other.are_two and best.merit - other.merit < CLOSE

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
        chance = self._chance_of_two(whole, first, second, cut)
        return _Halves(first, second, chance, cut.merit(first.intent.confidence, second.intent.confidence, chance))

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
        return float(weaker >= 0.9 and not _is_comma(cut.joint))

    def _cuts_between(self, start: int, end: int) -> Sequence[Cut]:
        """Return the cuts where a request most likely opens, of those that leave enough for one on either side."""
        usable = []
        for at, joint in enumerate(self._joints):
            is_inside = start <= joint.start() and joint.end() <= end
            if is_inside and min(self._length(start, joint.start()), self._length(joint.end(), end)) >= MIN_WORDS:
                if at not in self._openings:
                    self._openings[at] = self._opening_by_form(at) + self._opening_by_words(at)
                usable.append(at)
        usable.sort(key=self._openings.__getitem__, reverse=True)
        cuts = []
        for at in usable[:MAX_CUTS]:
            joint, opening = self._joints[at], self._openings[at]
            if opening < LEAST_OPENING:
                break
            first = unquoted(self._masked[start : joint.start()])
            second = unquoted(self._masked[joint.end() : end])
            statements = sum(bool(_STATEMENT.match(side[:MAX_CHARS])) for side in (first, second))
            cuts.append(Cut(joint, first, second, statements, bool(_ADDS_ANOTHER.search(joint[0])), opening))
        return cuts

    def _opening_by_form(self, at: int) -> float:
        """Weigh the joint's punctuation, and how much stands on either side of it."""
        joint, before, after = self._joints[at], self._stretches[at], self._stretches[at + 1]
        follows_comma = at > 0 and _is_comma(self._joints[at - 1])
        opening = ANY_JOINT
        if _is_firm(joint):
            opening += FIRM_JOINT
        elif _is_comma(joint):
            opening += COMMA
        elif follows_comma and len(before) < MIN_WORDS:  # "apples, pears, and plums"
            opening += ENDS_LIST
        elif joint[0].startswith(",") and not follows_comma:
            opening += COMMA_AND_WORD
        if len(after) < MIN_WORDS:
            opening += BEFORE_FRAGMENT
        strands_word = at > 0 and len(before) == 1 and _is_firm(self._joints[at - 1])  # "then check and adjust it"
        if _is_before_item(joint) or (strands_word and not _is_firm(joint)):
            opening += INSIDE_REQUEST
        return opening

    def _opening_by_words(self, at: int) -> float:
        if not self._classifier:
            return 0
        before = self._stretches[at]
        opening = self._classifier.opening(before, self._stretches[at + 1])
        # A lone word ends a list, as in "gas and water and book a flight", or opens a request: "and find and pay it".
        if at > 0 and len(before) == 1:
            opening -= LONE_WORD * self._classifier.opening(self._stretches[at - 1], before)
        return opening

    def _read_stretches(self) -> None:
        edges = [0]
        for joint in self._joints:
            edges += joint.span()
        edges.append(len(self._masked))
        found = []
        for start, end in pairwise(edges):
            stretch = unquoted(self._masked[start:end])
            found.append(words(stretch))
            self._words[end] = self._words[start] + len(found[-1])
            self._pointers[end] = self._pointers[start] + bool(CODE.search(stretch) or _POINTS_AHEAD.search(stretch))
        self._stretches = found[::2]

    def _length(self, start: int, end: int) -> int:
        """Count the words. A code or a pointer stands for more, so "refund A17" and "translate this" are enough."""
        return self._words[end] - self._words[start] + (self._pointers[end] > self._pointers[start])


def _is_comma(joint: re.Match[str]) -> bool:
    return joint[0].strip() == ","


def _ends_sentence(joint: re.Match[str]) -> bool:
    if joint[0][0].isspace():
        return joint.string.endswith((".", "?", "!"), 0, joint.start())
    return joint[0][0] != ","


def _is_firm(joint: re.Match[str]) -> bool:
    """Return whether it is a joint that lists seldom have."""
    return _ends_sentence(joint) or bool(_ADDS_ANOTHER.search(joint[0]))


def _is_before_item(joint: re.Match[str]) -> bool:
    """Return whether a name, a number or a quotation follows the joint within a sentence."""
    text, start = joint.string, joint.start()
    if _ends_sentence(joint) and not _ABBREVIATION.search(text, max(start - 4, 0), start):
        return False
    following = text[joint.end() : joint.end() + 2]
    is_name = following[:1].isupper() and following[1:].islower()
    return is_name or following.startswith(MASK) or any(map(str.isdigit, following))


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


def _rejoined(clauses: Sequence[RoutedClause]) -> list[RoutedClause]:
    """Join neighbours that are for the same agent, as the steps of "Find the order and refund it" are."""
    joined = []
    for _, group in groupby(clauses, key=lambda clause: clause.intent.agent):
        run = list(group)
        least_sure = min(run, key=lambda clause: clause.intent.confidence)
        joined.append(replace(least_sure, start=run[0].start, end=run[-1].end))
    return joined


def _discounted(clause: RoutedClause, chance: float) -> RoutedClause:
    return replace(clause, intent=replace(clause.intent, confidence=clause.intent.confidence * chance))
