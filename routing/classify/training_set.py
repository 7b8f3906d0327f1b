"""A training set has each text once, in order of agent, and no learned example that better evidence contradicts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from agents.base import FALLBACK
from routing.classify.encoder import Array
from routing.classify.examples import FEW_EXAMPLES, Example, Source, distinct
from routing.classify.ridge import RIDGE, Landmarks
from routing.classify.similarity import Vectors, similarities

# A verdict may be a slip, so it holds the model less tightly than what a person wrote.
LEARNED_NOISE = 0.15
# Texts that are this alike are the same request in other words, or on the same subject.
SAME_REQUEST = 0.8
SAME_SUBJECT = 0.55


class TrainingSet:
    def __init__(self, examples: Sequence[Example], vectors: Vectors) -> None:
        self.examples = sorted(_without_outranked(distinct(examples), vectors), key=lambda example: example.agent)
        self.agents = sorted({example.agent for example in self.examples})
        self.texts = [example.text for example in self.examples]
        self.labels = np.searchsorted(self.agents, [example.agent for example in self.examples])
        self.sources = np.array([example.source for example in self.examples])
        self.outdated = np.array([example.outdated for example in self.examples])
        self.out_of_scope = np.array([example.agent == FALLBACK for example in self.examples])
        self.learned = self.sources == Source.LEARNED
        self.noise = np.where(self.learned, LEARNED_NOISE, RIDGE)
        self.forecasts = [example.forecast for example in examples if example.forecast]
        self.vectors: Array | None = None
        if vectors is not None:
            self.vectors = np.stack([vectors[text] for text in self.texts])
        self.landmarks = Landmarks(self.texts, self.vectors, self.labels)

        derived = (Source.NAME, Source.DESCRIPTION)
        counts = Counter(each.agent for each in self.examples if each.source not in derived and not each.outdated)
        self.barely_known = {agent for agent in self.agents if counts[agent] < FEW_EXAMPLES} - {FALLBACK}


def _without_outranked(examples: Sequence[Example], vectors: Vectors) -> list[Example]:
    """Leave out the verdicts that people's examples contradict, and outdated ones that anything current does."""
    learned = [each for each in examples if each.source is Source.LEARNED]
    written = [each for each in examples if each.source >= Source.EXAMPLE]
    outranked = _contradicted(learned, written, SAME_REQUEST, vectors)
    current = [each for each in examples if not each.outdated and each not in outranked]
    outranked |= _contradicted([each for each in learned if each.outdated], current, SAME_SUBJECT, vectors)
    return [each for each in examples if each not in outranked]


def _contradicted(
    examples: Sequence[Example], better: Sequence[Example], closeness: float, vectors: Vectors
) -> set[Example]:
    """Return those whose nearest among the `better` is that close, and is for another agent."""
    if not (examples and better):
        return set()
    alike = similarities([each.text for each in examples], [each.text for each in better], vectors)
    contradicted = set()
    for example, row in zip(examples, alike, strict=True):
        nearest = int(np.argmax(row))
        if row[nearest] >= closeness and better[nearest].agent != example.agent:
            contradicted.add(example)
    return contradicted
