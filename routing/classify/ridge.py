"""The local model is kernel ridge regression on one-hot labels, over sentence vectors and n-grams.

Its leave-one-out scores have a closed form, so an operator needs no validation set. The exact fit is cubic,
so past `LANDMARKS` examples only that many carry a weight, and all of them train those weights (Nystrom).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from routing.classify.encoder import Array
from routing.classify.similarity import Lexicon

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
    """This holds each text's score for each label, and its similarity to the label's nearest example."""

    scores: Floats
    nearness: Floats


class Landmarks:
    """Landmarks are the examples that carry a weight. Models of the same examples share them, and their n-grams."""

    def __init__(self, texts: Sequence[str], vectors: Array | None, labels: Indices) -> None:
        """`labels` must be in ascending order, with none missing."""
        self.rows: Indices = np.arange(len(texts))
        if len(texts) > LANDMARKS:
            self.rows = _choose(vectors, labels)
        self.lexicon = Lexicon([texts[row] for row in self.rows])
        # Where each label's landmarks begin.
        self.starts = np.searchsorted(labels[self.rows], np.arange(labels[-1] + 1))
        self.of_label = [slice(start, end) for start, end in pairwise([*self.starts.tolist(), len(self.rows)])]

    def lexical_similarities(self, texts: Sequence[str]) -> Array:
        similarities = np.empty((len(texts), len(self.rows)), np.float32)
        for row, text in enumerate(texts):
            similarities[row] = self.lexicon.similarities(text)
        return similarities


class Ridge:
    def __init__(
        self, landmarks: Landmarks, lexical: Array, vectors: Array | None, labels: Indices, noise: Floats
    ) -> None:
        """The arrays have a row for each example. One with more `noise` is more easily outvoted by its neighbours."""
        self._landmarks = landmarks
        self._vectors = None if vectors is None else vectors[landmarks.rows]
        targets = _one_hot(labels)

        kernel = np.empty_like(lexical)
        nearness = np.empty(targets.shape)
        for block in _blocks(len(labels)):
            block_vectors = None if vectors is None else vectors[block]
            kernel[block], similarity = self._compare(lexical[block], block_vectors)
            others = np.where(np.arange(len(labels))[block, None] == landmarks.rows, 0, similarity)
            nearness[block] = np.maximum.reduceat(others, landmarks.starts, axis=1)
        if len(landmarks.rows) == len(labels):
            weights, left_out = _fit(kernel, targets, noise)
        else:
            weights, left_out = _fit_landmarks(kernel, targets, landmarks.rows, noise)
        self._weights = weights.astype(np.float32)
        self.left_out = Scores(left_out + NEAREST_WEIGHT * nearness, nearness)

    def score(self, lexical: Array, vector: Array | None) -> tuple[list[float], list[float], Array]:
        """Return a text's score and nearness for each label, and its similarity to each landmark."""
        kernel, similarity = self._compare(lexical, vector)
        nearness = np.maximum.reduceat(similarity, self._landmarks.starts)
        scores = kernel @ self._weights + NEAREST_WEIGHT * nearness
        nearest = nearness.tolist()
        # A text that the encoder cannot read has a cosine of 0 with everything.
        if not any(nearest):
            similarity = lexical
        return scores.tolist(), nearest, similarity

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


def _one_hot(labels: Indices) -> Floats:
    targets: Floats = np.eye(labels[-1] + 1)[labels]
    return targets


def _fit(kernel: Array, targets: Floats, noise: Floats | float = RIDGE) -> tuple[Floats, Floats]:
    inverse = np.linalg.inv(kernel + noise * np.eye(len(kernel)))
    weights = inverse @ targets
    return weights, targets - weights / np.diag(inverse)[:, None]


def _fit_landmarks(kernel: Array, targets: Floats, landmarks: Indices, noise: Floats) -> tuple[Floats, Floats]:
    blocks = _blocks(len(kernel))
    trust = (RIDGE / noise)[:, None]
    normal = RIDGE * kernel[landmarks].astype(float) + 1e-4 * np.eye(len(landmarks))
    for block in blocks:
        rows = kernel[block] * np.sqrt(trust[block])
        normal += rows.T @ rows
    root = np.linalg.inv(np.linalg.cholesky(normal))
    totals = np.sum([kernel[block].T @ (trust * targets)[block] for block in blocks], axis=0)
    weights = root.T @ (root @ totals)
    whiten = root.T.astype(np.float32)
    leverage = np.concatenate([np.square(kernel[block] @ whiten).sum(axis=1) for block in blocks])
    residuals = targets - kernel @ weights.astype(np.float32)
    return weights, targets - residuals / np.maximum(1 - trust * leverage[:, None], 1e-3)


def _choose(vectors: Array | None, labels: Indices) -> Indices:
    """Choose half of the landmarks at random, evenly by label; then, in rounds, the examples that those serve worst."""
    targets = _one_hot(labels)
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
