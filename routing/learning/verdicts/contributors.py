"""Keeps any one key or person from deciding what the router learns."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from routing.access.callers import CallerId
from routing.classify.examples import Example
from routing.classify.similarity import Vectors, similarities
from routing.models import LearnedExample

# Shares are limited once this many other contributors have supplied this many verdicts between them.
# With fewer, a few people trying the hub out would stop it learning from its one real caller.
SEVERAL_OTHERS = 2
OTHERS_VERDICTS = 80
# One may then supply the most of: so many, so many times the others' mean, and this share of the others' total.
ALWAYS_ALLOWED = 50
TIMES_THE_MEAN = 1.5
SMALL_SHARE = 0.1

# Two messages that are this alike should have the same verdict.
ALIKE = 0.55
# A contributor is in dispute when this many of their verdicts, and this share of those that can be compared, differ.
DISPUTES = 6
DISPUTED_SHARE = 0.55
# Or, with nobody to compare with: when of this many that are this like a written text, this share differ from it.
COMPARISONS = 15
LIKE_WRITTEN = 0.45
CONTRARY_SHARE = 0.8


def over_their_share(live: Sequence[LearnedExample], new: Sequence[LearnedExample]) -> list[LearnedExample]:
    """Those of `new` that a person has too many of, or a key, whichever people it spoke for."""
    excess = _excess(live, new, lambda row: row.owner)
    by_key = [row for row in new if _key_of(row) and row not in excess]
    return [*excess, *_excess([row for row in live if _key_of(row)], by_key, _key_of)]


def disputed(rows: Sequence[LearnedExample], written: Sequence[Example], vectors: Vectors) -> list[LearnedExample]:
    """All the verdicts of contributors whom the written examples and descriptions, or other people, contradict."""
    owners = np.array([row.owner for row in rows])
    departs, losers = _against_written(rows, written, vectors)
    if len(set(owners)) > 1:
        losers |= _against_each_other(rows, owners, departs, losers, vectors)
    return [row for row in rows if row.owner in losers]


def _against_written(
    rows: Sequence[LearnedExample], written: Sequence[Example], vectors: Vectors
) -> tuple[np.ndarray, set[str]]:
    """For each verdict, whether the nearest written text is another agent's. And who nearly always departs so."""
    if not written:
        return np.zeros(len(rows)), set()
    alike = similarities([row.text for row in rows], [each.text for each in written], vectors)
    nearest_agents = [written[at].agent for at in alike.argmax(axis=1)]
    departs = np.array([row.agent != agent for row, agent in zip(rows, nearest_agents, strict=True)])
    comparable = defaultdict(list)
    for at in np.flatnonzero(alike.max(axis=1) >= LIKE_WRITTEN).tolist():
        comparable[rows[at].owner].append(at)
    contrary = set()
    for owner, theirs in comparable.items():
        # On one or two subjects, it is as likely the descriptions that mislead.
        subjects = {nearest_agents[at] for at in theirs if departs[at]}
        if len(theirs) >= COMPARISONS and len(subjects) > 2 and departs[theirs].mean() >= CONTRARY_SHARE:
            contrary.add(owner)
    return departs, contrary


def _against_each_other(
    rows: Sequence[LearnedExample], owners: np.ndarray, departs: np.ndarray, already_out: set[str], vectors: Vectors
) -> set[str]:
    """A dispute has two sides, and the one that `departs` more from what is written loses it."""
    texts = [row.text for row in rows]
    agents = np.array([row.agent for row in rows])
    alike = similarities(texts, texts, vectors)
    alike[owners[:, None] == owners] = 0
    losers = set(already_out)
    while True:
        alike[:, np.isin(owners, list(losers))] = 0
        compared = (alike.max(axis=1) >= ALIKE) & ~np.isin(owners, list(losers))
        differs = compared & (agents[alike.argmax(axis=1)] != agents)
        comparisons = Counter(owners[compared])
        in_dispute = [
            owner
            for owner, count in Counter(owners[differs]).items()
            if count >= DISPUTES and count >= DISPUTED_SHARE * comparisons[owner]
        ]
        if not in_dispute:
            return losers
        losers.add(max(in_dispute, key=lambda owner: departs[owners == owner].mean()))


def _excess(
    live: Sequence[LearnedExample], new: Sequence[LearnedExample], contributor_of: Callable[[LearnedExample], str]
) -> list[LearnedExample]:
    offered = Counter(map(contributor_of, [*live, *new]))
    taken = Counter(map(contributor_of, live))
    others = len(offered) - 1
    excess = []
    for row in new:
        contributor = contributor_of(row)
        taken[contributor] += 1
        from_others = len(live) + len(new) - offered[contributor]
        if others < SEVERAL_OTHERS or from_others < OTHERS_VERDICTS:
            continue
        if taken[contributor] > max(ALWAYS_ALLOWED, TIMES_THE_MEAN * from_others / others, SMALL_SHARE * from_others):
            excess.append(row)
    return excess


def _key_of(row: LearnedExample) -> str:
    caller = CallerId.parse(row.owner)
    return str(caller.pk) if caller and caller.kind == "key" else ""
