"""What nobody covers: the inbox's unmatched messages, grouped by subject."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from agents.base import FALLBACK
from routing.classify.encoder import Array, Encoder
from routing.classify.similarity import similarities
from routing.learning.inbox import AGAINST_A_LABEL, AGENT_DELETED, HANDED_OVER, InboxItem

MAX_MESSAGES = 300
# What is compared of each.
MAX_CHARS = 200
# Groups join while their messages are this alike on average. `benchmarks/subjects.py` chooses both.
BY_ENCODER = 0.19
BY_N_GRAMS = 0.08
# This is more than any cosine, so messages that staff have merged join before any others.
MERGED = 2


@dataclass(frozen=True)
class Subject:
    # The most typical comes first.
    items: Sequence[InboxItem]

    @property
    def size(self) -> int:
        return sum(item.repeats for item in self.items)


def uncovered(items: Sequence[InboxItem]) -> list[InboxItem]:
    """Return the newest messages that matched no agent, or whose agent has been deleted."""
    found = []
    for item in items:
        is_unmatched = item.part.intent == FALLBACK and item.reason not in (HANDED_OVER, AGAINST_A_LABEL)
        if is_unmatched or item.reason == AGENT_DELETED:
            found.append(item)
    return sorted(found, key=lambda item: item.decision.created, reverse=True)[:MAX_MESSAGES]


def uncovered_subjects(
    items: Sequence[InboxItem], encoder: Encoder | None, merges: Sequence[Collection[str]] = ()
) -> list[Subject]:
    """Return the subjects that more than one message was about, largest first.

    Each of `merges` has the keys of messages that staff have put together.
    """
    newest = uncovered(items)
    if not newest:
        return []
    alike = likeness([item.text for item in newest], encoder)
    linkage = alike.copy()
    for merge in map(set, merges):
        rows = [row for row, item in enumerate(newest) if merge.intersection([item.key, *item.repeat_keys])]
        # A later merge takes its messages out of any earlier one.
        linkage[rows], linkage[:, rows] = alike[rows], alike[:, rows]
        linkage[np.ix_(rows, rows)] = MERGED
    subjects = []
    for rows in groups_of(linkage, BY_ENCODER if encoder else BY_N_GRAMS):
        typical_first = sorted(rows, key=lambda row: -alike[row, rows].sum())
        subjects.append(Subject([newest[row] for row in typical_first]))
    return sorted((subject for subject in subjects if subject.size > 1), key=lambda subject: -subject.size)


def likeness(messages: Sequence[str], encoder: Encoder | None) -> Array:
    """Return how alike each message is to each other."""
    texts = [message[:MAX_CHARS] for message in messages]
    vectors = {text: encoder.encode(text) for text in texts} if encoder else None
    return similarities(texts, texts, vectors)


def groups_of(alike: Array, least: float) -> list[list[int]]:
    """Join the two groups that are most alike on average, until no two are as alike as `least`."""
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
