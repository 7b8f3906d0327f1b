"""These two rules keep any one key or person from deciding what the router learns."""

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
# They are also in dispute when this many of their verdicts are this like a written text, and this share differ from it.
COMPARISONS = 15
LIKE_WRITTEN = 0.45
CONTRARY_SHARE = 0.8


def over_their_share(live: Sequence[LearnedExample], new: Sequence[LearnedExample]) -> list[LearnedExample]:
    """Return those of `new` that a person has too many of, or a key, whichever people it spoke for."""
    excess = _excess(live, new, lambda row: row.owner)
    live_from_keys = [row for row in live if _key_of(row)]
    new_from_keys = [row for row in new if _key_of(row) and row not in excess]
    return excess + _excess(live_from_keys, new_from_keys, _key_of)


def disputed(rows: Sequence[LearnedExample], written: Sequence[Example], vectors: Vectors) -> list[LearnedExample]:
    """Return all the verdicts of contributors whom the written examples and descriptions, or others, contradict."""
    departs, losers = _against_written(rows, written, vectors)
    if len({row.owner for row in rows}) > 1:
        losers = _against_each_other(rows, departs, losers, vectors)
    return [row for row in rows if row.owner in losers]


def _against_written(
    rows: Sequence[LearnedExample], written: Sequence[Example], vectors: Vectors
) -> tuple[np.ndarray, set[str]]:
    """Return whether each verdict departs from the nearest written text, and the contributors who nearly always do."""
    if not written:
        return np.zeros(len(rows)), set()
    alike = similarities([row.text for row in rows], [each.text for each in written], vectors)
    nearest_agents = np.array([each.agent for each in written])[alike.argmax(axis=1)]
    departs = nearest_agents != np.array([row.agent for row in rows])

    comparable = defaultdict(list)
    for at, row in enumerate(rows):
        if alike[at].max() >= LIKE_WRITTEN:
            comparable[row.owner].append(at)

    contrary = set()
    for owner, theirs in comparable.items():
        if len(theirs) < COMPARISONS or departs[theirs].mean() < CONTRARY_SHARE:
            continue
        # On one or two subjects, it is as likely the descriptions that mislead.
        subjects = {nearest_agents[at] for at in theirs if departs[at]}
        if len(subjects) > 2:
            contrary.add(owner)
    return departs, contrary


def _against_each_other(
    rows: Sequence[LearnedExample], departs: np.ndarray, already_out: set[str], vectors: Vectors
) -> set[str]:
    """Return the contributors who are already out, and those who lose a dispute with the rest.

    Each verdict is compared with the nearest that is somebody else's.
    """
    texts = [row.text for row in rows]
    agents = np.array([row.agent for row in rows])
    owners = np.array([row.owner for row in rows])
    alike = similarities(texts, texts, vectors)
    alike[owners[:, None] == owners] = 0

    losers = set(already_out)
    while True:
        is_out = np.isin(owners, list(losers))
        alike[:, is_out] = 0
        compared = (alike.max(axis=1) >= ALIKE) & ~is_out
        differs = compared & (agents[alike.argmax(axis=1)] != agents)
        comparisons = Counter(owners[compared])
        in_dispute = []
        for owner, count in Counter(owners[differs]).items():
            if count >= DISPUTES and count >= DISPUTED_SHARE * comparisons[owner]:
                in_dispute.append(owner)
        if not in_dispute:
            return losers
        # A dispute has two sides, and the one that departs more from what is written loses it.
        losers.add(max(in_dispute, key=lambda owner: departs[owners == owner].mean()))


def _excess(
    live: Sequence[LearnedExample], new: Sequence[LearnedExample], contributor_of: Callable[[LearnedExample], str]
) -> list[LearnedExample]:
    """Return the new verdicts that come after their contributor's share is used up."""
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
        share = max(ALWAYS_ALLOWED, TIMES_THE_MEAN * from_others / others, SMALL_SHARE * from_others)
        if taken[contributor] > share:
            excess.append(row)
    return excess


def _key_of(row: LearnedExample) -> str:
    caller = CallerId.parse(row.owner)
    if caller and caller.kind == "key":
        return str(caller.pk)
    return ""
