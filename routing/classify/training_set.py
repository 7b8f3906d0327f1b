"""The examples as a model is fitted to them: each text once, in order of agent."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from agents.base import FALLBACK
from routing.classify import drift
from routing.classify.encoder import Array
from routing.classify.examples import FEW_EXAMPLES, Example, Source, distinct
from routing.classify.outranked import without_outranked
from routing.classify.ridge import RIDGE, Landmarks
from routing.classify.similarity import Vectors

# A verdict may be a slip, so it holds the model less tightly than what a person wrote.
LEARNED_NOISE = 0.15


class TrainingSet:
    def __init__(self, examples: Sequence[Example], vectors: Vectors) -> None:
        self.examples = sorted(without_outranked(distinct(examples), vectors), key=lambda example: example.agent)
        self.agents = sorted({example.agent for example in self.examples})
        self.texts = [example.text for example in self.examples]
        self.labels = np.searchsorted(self.agents, [example.agent for example in self.examples])
        self.sources = np.array([example.source for example in self.examples])
        self.outdated = np.array([example.outdated for example in self.examples])
        self.out_of_scope = np.array([example.agent == FALLBACK for example in self.examples])
        self.learned = self.sources == Source.LEARNED
        self.noise = np.where(self.learned, LEARNED_NOISE, RIDGE)
        self.drift = drift.estimate([example.forecast for example in examples if example.forecast])
        self.vectors: Array | None = None
        if vectors is not None:
            self.vectors = np.stack([vectors[text] for text in self.texts])
        self.landmarks = Landmarks(self.texts, self.vectors, self.labels)

        derived = (Source.NAME, Source.DESCRIPTION)
        counts = Counter(each.agent for each in self.examples if each.source not in derived and not each.outdated)
        self.barely_known = {agent for agent in self.agents if counts[agent] < FEW_EXAMPLES} - {FALLBACK}
