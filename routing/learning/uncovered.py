"""What nobody covers: the inbox's unmatched messages, grouped by subject."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agents.base import FALLBACK
from routing.classify.encoder import Array, Encoder
from routing.classify.similarity import similarities
from routing.learning.inbox import HANDED_OVER, InboxItem

MAX_MESSAGES = 300
# What is compared of each.
MAX_CHARS = 200
# Groups join while their messages are this alike on average.
BY_ENCODER = 0.27
BY_N_GRAMS = 0.12


@dataclass(frozen=True)
class Subject:
    # The most typical comes first.
    items: Sequence[InboxItem]

    @property
    def size(self) -> int:
        return sum(item.repeats for item in self.items)


def uncovered_subjects(items: Sequence[InboxItem], encoder: Encoder | None) -> list[Subject]:
    """Those that more than one message was about, largest first."""
    unmatched = [item for item in items if item.part.intent == FALLBACK and item.reason != HANDED_OVER]
    newest = sorted(unmatched, key=lambda item: item.decision.created, reverse=True)[:MAX_MESSAGES]
    if not newest:
        return []
    texts = [item.text[:MAX_CHARS] for item in newest]
    vectors = {text: encoder.encode(text) for text in texts} if encoder else None
    alike = similarities(texts, texts, vectors)
    subjects = []
    for rows in _groups(alike, BY_ENCODER if encoder else BY_N_GRAMS):
        typical_first = sorted(rows, key=lambda row: -alike[row, rows].sum())
        subjects.append(Subject([newest[row] for row in typical_first]))
    return sorted((subject for subject in subjects if subject.size > 1), key=lambda subject: -subject.size)


def _groups(alike: Array, least: float) -> list[list[int]]:
    """Agglomerative clustering, with average linkage."""
    groups = {row: [row] for row in range(len(alike))}
    linkage = alike.astype(float)
    np.fill_diagonal(linkage, -np.inf)
    while linkage.max() >= least:
        kept, joined = divmod(int(linkage.argmax()), len(linkage))
        sizes = [len(groups[kept]), len(groups[joined])]
        linkage[kept] = linkage[:, kept] = np.average(linkage[[kept, joined]], axis=0, weights=sizes)
        linkage[joined] = linkage[:, joined] = -np.inf
        groups[kept] += groups.pop(joined)
    return list(groups.values())
