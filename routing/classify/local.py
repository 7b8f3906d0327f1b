"""The local model: kernel ridge regression over sentence vectors and n-grams."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from agents.base import FALLBACK
from agents.text import excerpt
from routing.classify.encoder import Array, Encoder
from routing.classify.examples import Example
from routing.classify.intent import Candidate, Intent, Stage
from routing.classify.lexical import Lexicon

RIDGE = 0.1
MAX_CHARS = 1000


class LocalModel:
    def __init__(self, examples: Sequence[Example], encoder: Encoder | None, vectors: Array | None) -> None:
        self.examples = examples
        self.agents = list(dict.fromkeys(example.agent for example in examples))
        self._encoder, self._vectors = encoder, vectors
        self._labels = np.array([self.agents.index(example.agent) for example in examples])
        self._lexicon = Lexicon([example.text for example in examples])
        lexical = np.stack([self._lexicon.similarities(example.text) for example in examples])
        kernel = _kernel(lexical if vectors is None else vectors @ vectors.T, lexical)
        targets = np.eye(len(self.agents))[self._labels]
        inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(examples)))
        self._alpha = inverse @ targets
        left_out = (targets - self._alpha / np.diag(inverse)[:, None]).max(axis=1)
        self._floor, self._median = np.percentile(left_out, [5, 50])

    def classify(self, text: str, among: Collection[str]) -> Intent:
        text = text[:MAX_CHARS]
        lexical = self._lexicon.similarities(text)
        cosines = self._vectors @ self._encoder.encode(text) if self._encoder and self._vectors is not None else lexical
        scores = _kernel(cosines, lexical) @ self._alpha
        order = np.argsort(-scores)
        first, second = [*scores[order], 0][:2]
        nearest = int(np.argmax(np.where(self._labels == order[0], cosines, -1)))
        logit = 11.06 * first - 10.51 * second + 3.69 * cosines[nearest] - 3.44 * self._median - 1.17
        confidence = 1 / (1 + math.exp(-logit))
        candidates = tuple(Candidate(self.agents[at], float(scores[at])) for at in order if self.agents[at] in among)
        best = self.agents[order[0]]
        if first < max(self._floor, 0.05) or best not in among:
            return Intent(FALLBACK, 1 - confidence, Stage.LOCAL, "No agent's examples are close.", candidates[:5])
        reason = f'Closest to the example "{excerpt(self.examples[nearest].text)}".'
        return Intent(best, confidence, Stage.LOCAL, reason, candidates[:5])


def _kernel(cosines: Array, lexical: Array) -> Array:
    return np.exp(3 * (cosines - 1)) - math.exp(-3) + 0.3 * lexical
