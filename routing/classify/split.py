"""Finds several requests in one message. Quoted and pasted text is never cut."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agents.base import FALLBACK
from agents.support.quoting import Passage, unquoted
from routing.classify.classifier import Classifier, CutWording, Guess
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


# Routes the words of one clause.
Judge = Callable[[str], tuple[Intent, Guess | None]]


def split(masked: str, whole: RoutedClause, judge: Judge, model: Classifier[Any] | None) -> list[RoutedClause]:
    cuts = Cuts(masked)
    clauses, at = [whole], 0
    while at < len(clauses) < MAX_PARTS:
        clauses[at : at + 1] = parts = _halve(masked, cuts, clauses[at], judge, model)
        at += len(parts) == 1
    return clauses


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


def _halve(
    masked: str, cuts: Cuts, whole: RoutedClause, judge: Judge, model: Classifier[Any] | None
) -> list[RoutedClause]:
    """Its two requests, or itself. Either way, the confidence allows for that being the wrong choice."""

    def halves(cut: re.Match[str]) -> list[RoutedClause]:
        """The shorter is judged first: it is the likelier to be for no agent, which saves encoding the other."""
        found = []
        for start, end in sorted([(whole.start, cut.start()), (cut.end(), whole.end)], key=lambda at: at[1] - at[0]):
            found.append(RoutedClause(start, end, *judge(unquoted(masked[start:end]))))
            if found[-1].intent.agent == FALLBACK:
                return []
        return sorted(found, key=lambda clause: clause.start)

    tried = [(cut, both) for cut in cuts.between(whole.start, whole.end)[:CUTS_TRIED] if (both := halves(cut))]
    if not tried:
        return [whole]
    cut, (first, second) = max(tried, key=lambda each: each[1][0].intent.confidence * each[1][1].intent.confidence)
    chance = _chance_of_two(whole, first, second, cut[0], model)
    return [
        replace(clause, intent=replace(clause.intent, confidence=clause.intent.confidence * max(chance, 1 - chance)))
        for clause in ([first, second] if chance > 0.5 else [whole])
    ]


def _chance_of_two(
    whole: RoutedClause, first: RoutedClause, second: RoutedClause, joint: str, model: Classifier[Any] | None
) -> float:
    if first.intent.agent == second.intent.agent:
        return 0
    weaker = min(first.intent.confidence, second.intent.confidence)
    if not (model and whole.guess and first.guess and second.guess):
        # A keyword is an override, so it takes more than a comma to set part of the message free of it.
        return float(weaker >= 0.9 and joint.strip() != ",")
    statements = sum(bool(_STATEMENT.match(guess.text)) for guess in (first.guess, second.guess))
    wording = CutWording(statements, adds_another=bool(_ADDS_ANOTHER.search(joint)))
    return model.chance_of_two(whole.guess, first.guess, second.guess, wording)
