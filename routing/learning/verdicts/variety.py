"""Keeps the learned set within its bound, by letting go of what it says twice."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from routing.classify.similarity import Vectors, similarities
from routing.models import LearnedExample

MAX_LEARNED = 2000
# What being outdated adds to an example's likeness to another, and so does being of an agent or owner who has them all.
OUTDATED = 0.3
CROWDING = 0.3


def surplus(rows: Sequence[LearnedExample], roster: str, vectors: Vectors) -> list[LearnedExample]:
    """Those over the bound that are most like another of the same agent."""
    if len(rows) <= MAX_LEARNED:
        return []
    texts = [row.text for row in rows]
    agents = np.array([row.agent for row in rows])
    alike = similarities(texts, texts, vectors)
    alike[agents[:, None] != agents] = 0
    np.fill_diagonal(alike, 0)

    by_agent = Counter(row.agent for row in rows)
    by_owner = Counter(row.owner for row in rows)
    crowding = np.array([by_agent[row.agent] + by_owner[row.owner] for row in rows]) / len(rows)
    handicap = CROWDING * crowding + OUTDATED * np.array([row.roster != roster for row in rows])

    likeness = alike.max(axis=1)
    chosen = []
    for _ in range(len(rows) - MAX_LEARNED):
        worst = int(np.argmax(likeness + handicap))
        chosen.append(rows[worst])
        handicap[worst] = -np.inf
        # Whatever was most like it may now be the only one of its kind.
        affected = (alike[:, worst] > 0) & (alike[:, worst] >= likeness)
        alike[:, worst] = 0
        likeness[affected] = alike[affected].max(axis=1)
    return chosen
