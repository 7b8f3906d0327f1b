"""Kernel ridge regression on one-hot labels, over sentence vectors and n-grams.

Its leave-one-out scores have a closed form, so an operator needs no validation set. The exact fit is cubic,
so past `LANDMARKS` examples only that many carry a weight, and all of them train those weights (Nystrom).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from routing.classify.encoder import Array
from routing.classify.lexical import Lexicon

SHARPNESS = 3.0
LEXICAL_WEIGHT = 0.3
NEAREST_WEIGHT = 0.3
RIDGE = 0.05
LANDMARKS = 2000
LANDMARK_ROUNDS = 4
BLOCK = 1000  # rows at a time, to bound memory

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Scores:
    """For each text and label: its score, and its similarity to the label's nearest example."""

    scores: Floats
    nearness: Floats


class Ridge:
    def __init__(self, texts: Sequence[str], vectors: Array | None, labels: Indices) -> None:
        """`labels` must be in ascending order, with none missing."""
        targets = np.eye(labels[-1] + 1)[labels]
        self.landmarks: Indices = np.arange(len(texts))
        if len(texts) > LANDMARKS:
            self.landmarks = _choose(vectors, labels, targets)
        self._lexicon = Lexicon([texts[row] for row in self.landmarks])
        self._vectors = None if vectors is None else vectors[self.landmarks]
        self._starts = np.searchsorted(labels[self.landmarks], np.arange(targets.shape[1]))

        kernel = np.empty((len(texts), len(self.landmarks)), np.float32)
        nearness = np.empty(targets.shape)
        for block in _blocks(len(texts)):
            lexical = np.stack([self._lexicon.similarities(text) for text in texts[block]])
            block_vectors = None if vectors is None else vectors[block]
            kernel[block], similarity = self._compare(lexical, block_vectors)
            others = np.where(np.arange(len(texts))[block, None] == self.landmarks, 0, similarity)
            nearness[block] = np.maximum.reduceat(others, self._starts, axis=1)
        if len(self.landmarks) == len(texts):
            weights, left_out = _fit(kernel, targets)
        else:
            weights, left_out = _fit_landmarks(kernel, targets, self.landmarks)
        self._weights = weights.astype(np.float32)
        self.left_out = Scores(left_out + NEAREST_WEIGHT * nearness, nearness)

    def score(self, text: str, vector: Array | None) -> tuple[list[float], list[float], Array]:
        """The text's score and nearness for each label, and its similarity to each landmark."""
        lexical = self._lexicon.similarities(text)
        kernel, similarity = self._compare(lexical, vector)
        nearness = np.maximum.reduceat(similarity, self._starts)
        scores = kernel @ self._weights + NEAREST_WEIGHT * nearness
        # A text that the encoder cannot read has a cosine of 0 with everything.
        if not similarity.any():
            similarity = lexical
        return scores.tolist(), nearness.tolist(), similarity

    def nearest(self, similarity: Array, label: int) -> int:
        """The row of the label's most similar example."""
        start = self._starts[label]
        end = None
        if label + 1 < len(self._starts):
            end = self._starts[label + 1]
        return int(self.landmarks[start + similarity[start:end].argmax()])

    def _compare(self, lexical: Array, vectors: Array | None) -> tuple[Array, Array]:
        if vectors is None or self._vectors is None:
            return lexical, lexical
        cosines = vectors @ self._vectors.T
        return _semantic(cosines) + np.float32(LEXICAL_WEIGHT) * lexical, cosines


def _semantic(cosines: Array) -> Array:
    kernel: Array = np.exp(SHARPNESS * (cosines - 1)) - math.exp(-SHARPNESS)
    return kernel


def _blocks(rows: int) -> list[slice]:
    return [slice(start, start + BLOCK) for start in range(0, rows, BLOCK)]


def _fit(kernel: Array, targets: Floats) -> tuple[Floats, Floats]:
    inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(kernel)))
    weights = inverse @ targets
    return weights, targets - weights / np.diag(inverse)[:, None]


def _fit_landmarks(kernel: Array, targets: Floats, landmarks: Indices) -> tuple[Floats, Floats]:
    blocks = _blocks(len(kernel))
    normal = RIDGE * kernel[landmarks].astype(float) + 1e-4 * np.eye(len(landmarks))
    for block in blocks:
        rows = kernel[block].astype(float)
        normal += rows.T @ rows
    root = np.linalg.inv(np.linalg.cholesky(normal))
    weights = root.T @ (root @ np.sum([kernel[block].T @ targets[block] for block in blocks], axis=0))
    whiten = root.T.astype(np.float32)
    leverage = np.concatenate([np.square(kernel[block] @ whiten).sum(axis=1) for block in blocks])
    residuals = targets - kernel @ weights.astype(np.float32)
    return weights, targets - residuals / np.maximum(1 - leverage, 1e-3)[:, None]


def _choose(vectors: Array | None, labels: Indices, targets: Floats) -> Indices:
    """Half of the landmarks at random, evenly by label; then, in rounds, the examples that those serve worst."""
    shuffled = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    rank_in_label = np.arange(len(labels)) - np.searchsorted(labels, labels)
    evenly = shuffled[np.argsort(rank_in_label, kind="stable")]
    if vectors is None:
        return np.sort(evenly[: max(LANDMARKS, targets.shape[1])])
    chosen = evenly[: max(LANDMARKS // 2, targets.shape[1])]
    for _ in range(LANDMARK_ROUNDS):
        anchors = vectors[chosen].T
        weights = np.linalg.solve(_semantic(anchors.T @ anchors) + RIDGE * np.eye(len(chosen)), targets[chosen])
        scores = np.vstack([_semantic(vectors[block] @ anchors) @ weights for block in _blocks(len(labels))])
        margins = (scores * targets).sum(axis=1) - np.where(targets, -1, scores).max(axis=1)
        margins[chosen] = np.inf
        chosen = np.union1d(chosen, np.argsort(margins)[: LANDMARKS // 2 // LANDMARK_ROUNDS])
    return chosen
