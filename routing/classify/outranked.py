"""Leaves out the learned examples that better evidence contradicts."""

from collections.abc import Sequence

import numpy as np

from routing.classify.examples import Example, Source
from routing.classify.similarity import Vectors, similarities

# Texts that are this alike are the same request in other words, or on the same subject.
SAME_REQUEST = 0.8
SAME_SUBJECT = 0.55


def without_outranked(examples: Sequence[Example], vectors: Vectors) -> list[Example]:
    """What people wrote outranks a verdict, and all that is current outranks an outdated verdict."""
    learned = [each for each in examples if each.source is Source.LEARNED]
    written = [each for each in examples if each.source >= Source.EXAMPLE]
    outranked = _contradicted(learned, written, SAME_REQUEST, vectors)
    current = [each for each in examples if not each.outdated and each not in outranked]
    outranked |= _contradicted([each for each in learned if each.outdated], current, SAME_SUBJECT, vectors)
    return [each for each in examples if each not in outranked]


def _contradicted(
    examples: Sequence[Example], better: Sequence[Example], closeness: float, vectors: Vectors
) -> set[Example]:
    """Those whose nearest among the `better` is that close, and is for another agent."""
    if not (examples and better):
        return set()
    alike = similarities([each.text for each in examples], [each.text for each in better], vectors)
    contradicted = set()
    for example, row in zip(examples, alike, strict=True):
        nearest = int(np.argmax(row))
        if row[nearest] >= closeness and better[nearest].agent != example.agent:
            contradicted.add(example)
    return contradicted
