"""Turns scores into a confidence, and says when they are too low to act on."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from routing.classify.ridge import Floats, Indices, Scores

# Logistic weights for `_features`, fitted on the validation sets that docs/benchmarks.md names.
WITH_ENCODER = (8.24, -4.75, 3.26, -2.39, -0.18, -1.92, -0.99)
N_GRAMS_ONLY = (6.59, -0.16, -1.95, -1.52, -2.28, 0.0, 0.38)
# Abstain under this share of what an example typically scores.
FLOOR = 0.5
# How much reviewed evidence it takes to move the weights, the floor and the head start.
WEIGHT_PRIOR = 3.0
FLOOR_PRIOR = 300.0
HEAD_START_PRIOR = 50
# Examples cover what is out of scope less well than any agent's subject, so `fallback` gets a head start:
# this much of a typical score, times the share of reviewed messages that were out of scope.
HEAD_START = 0.35


def sigmoid(logit: Floats | float) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logit / 2))


@dataclass(frozen=True)
class Calibration:
    # The median top score of an example that is left out.
    typical: float
    weights: Floats
    floor: float = FLOOR
    head_start: float = 0.0

    @classmethod
    def default(cls, left_out_tops: Floats, *, has_encoder: bool) -> "Calibration":
        typical = 0.0
        if len(left_out_tops):
            typical = float(np.median(left_out_tops))
        return cls(typical, np.array(WITH_ENCODER if has_encoder else N_GRAMS_ONLY))

    @property
    def unit(self) -> float:
        """What a message that belongs here can be expected to score."""
        return min(max(self.typical, 0.05), 1)

    @property
    def scale(self) -> float:
        """What differences between scores are measured in. With a handful of examples, `unit` would magnify noise."""
        return max(self.unit, 0.4)

    def confidence(self, scores: list[float], nearness: list[float]) -> float:
        return 0.5 + 0.5 * math.tanh(self.weights.dot(self._features(scores, nearness)) / 2)

    def refit(self, reviewed: Scores, labels: Indices, out_of_scope: NDArray[np.bool_]) -> "Calibration":
        """Move from the defaults towards what staff found, judging each reviewed message as if left out."""
        features = np.array(list(map(self._features, reviewed.scores.tolist(), reviewed.nearness.tolist())))
        right = reviewed.scores.argmax(axis=1) == labels
        # Newton's method with the Hessian's upper bound, which cannot overshoot.
        step = np.linalg.inv(features.T @ features / 4 + WEIGHT_PRIOR * np.eye(len(self.weights)))
        weights = self.weights
        for _ in range(100):
            gradient = features.T @ (right - sigmoid(features @ weights)) - WEIGHT_PRIOR * (weights - self.weights)
            weights = weights + step @ gradient

        floors = np.linspace(0.2, 0.8, 25)
        answered = sigmoid((features[:, 0] - floors[:, None] * self.unit) / 0.03)
        gains = answered @ (right.astype(float) - out_of_scope) - FLOOR_PRIOR * (floors - FLOOR) ** 2
        head_start = HEAD_START * self.unit * int(out_of_scope.sum()) / (len(labels) + HEAD_START_PRIOR)
        return replace(self, weights=weights, floor=float(floors[gains.argmax()]), head_start=head_start)

    def _features(self, scores: list[float], nearness: list[float]) -> tuple[float, ...]:
        """On lists, because numpy is slower for one short row."""
        first = max(scores)
        top = scores.index(first)
        second = sorted([*scores, 0])[-2]  # a lone agent competes with 0
        rival_nearness = max([*nearness[:top], *nearness[top + 1 :], 0])
        return first, second, nearness[top], self.typical, second / max(first, 0.01), rival_nearness, 1
