"""Keeps any one key or person from deciding what the router learns."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from routing.access.callers import CallerId
from routing.classify.examples import Example
from routing.classify.similarity import Vectors, similarities
from routing.models import LearnedExample

# Shares are limited once this many other contributors have supplied this many verdicts between them.
SEVERAL_OTHERS = 2
OTHERS_VERDICTS = 30
# One may then supply the most of: so many, so many times the others' mean, and this share of the others' total.
ALWAYS_ALLOWED = 30
TIMES_THE_MEAN = 1.5
SMALL_SHARE = 0.1

# Two messages that are this alike should have the same verdict.
ALIKE = 0.55
# A contributor is in dispute when this many of their verdicts, and this share of those that can be compared, differ.
DISPUTES = 6
DISPUTED_SHARE = 0.55


def over_their_share(live: Sequence[LearnedExample], new: Sequence[LearnedExample]) -> list[LearnedExample]:
    """Those of `new` that a person has too many of, or a key, whichever people it spoke for."""
    excess = _excess(live, new, lambda row: row.owner)
    by_key = [row for row in new if _key_of(row) and row not in excess]
    return [*excess, *_excess([row for row in live if _key_of(row)], by_key, _key_of)]


def disputed(rows: Sequence[LearnedExample], written: Sequence[Example], vectors: Vectors) -> list[LearnedExample]:
    """All the verdicts of contributors whose messages are mostly judged otherwise than other people's like them.

    A dispute has two sides, and the one that is further from the written examples and descriptions loses it.
    """
    owners = np.array([row.owner for row in rows])
    if len(set(owners)) < 2:
        return []
    texts = [row.text for row in rows]
    agents = np.array([row.agent for row in rows])
    alike = similarities(texts, texts, vectors)
    alike[owners[:, None] == owners] = 0
    departs = _departs_from_written(rows, written, vectors)
    losers: set[str] = set()
    while True:
        compared = (alike.max(axis=1) >= ALIKE) & ~np.isin(owners, list(losers))
        differs = compared & (agents[alike.argmax(axis=1)] != agents)
        comparisons = Counter(owners[compared])
        in_dispute = [
            owner
            for owner, count in Counter(owners[differs]).items()
            if count >= DISPUTES and count >= DISPUTED_SHARE * comparisons[owner]
        ]
        if not in_dispute:
            return [row for row in rows if row.owner in losers]
        loser = max(in_dispute, key=lambda owner: departs[owners == owner].mean())
        losers.add(loser)
        alike[:, owners == loser] = 0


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


def _departs_from_written(rows: Sequence[LearnedExample], written: Sequence[Example], vectors: Vectors) -> np.ndarray:
    """For each verdict, whether the nearest written text is another agent's."""
    if not written:
        return np.zeros(len(rows))
    nearest = similarities([row.text for row in rows], [each.text for each in written], vectors).argmax(axis=1)
    return np.array([written[at].agent != row.agent for row, at in zip(rows, nearest, strict=True)])
