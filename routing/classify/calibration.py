"""Turns scores into a confidence, and says when they are too low to act on."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from routing.classify.ridge import Floats, Indices, Scores

# Logistic weights for `_features`, fitted on the validation sets that docs/routing.md names.
WITH_ENCODER = (7.01, -3.81, 2.39, -3.20, -1.19, 0.30)
N_GRAMS_ONLY = (6.59, -0.16, -1.95, -1.52, -2.28, 0.38)
# Abstain under this share of what an example typically scores.
FLOOR = 0.5
# How much reviewed evidence it takes to move the weights, and the floor.
WEIGHT_PRIOR = 3.0
FLOOR_PRIOR = 30.0


def sigmoid(logit: Floats | float) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logit / 2))


@dataclass(frozen=True)
class Calibration:
    # The median top score of an example that is left out.
    typical: float
    weights: Floats
    floor: float = FLOOR

    @classmethod
    def default(cls, left_out_tops: Floats, *, has_encoder: bool) -> "Calibration":
        typical = float(np.median(left_out_tops)) if len(left_out_tops) else 0.0
        return cls(typical, np.array(WITH_ENCODER if has_encoder else N_GRAMS_ONLY))

    @property
    def unit(self) -> float:
        """What a message that belongs here can be expected to score."""
        return min(max(self.typical, 0.05), 1)

    @property
    def scale(self) -> float:
        """What differences between scores are measured in. With a handful of examples, `unit` would magnify noise."""
        return max(self.unit, 0.4)

    def confidence(self, scored: Scores) -> float:
        return float(sigmoid(self._features(scored)[0] @ self.weights))

    def refit(self, reviewed: Scores, labels: Indices, out_of_scope: NDArray[np.bool_]) -> "Calibration":
        """Move from the defaults towards what staff found, judging each reviewed message as if left out."""
        features, right = self._features(reviewed), reviewed.scores.argmax(axis=1) == labels
        # Newton's method with the Hessian's upper bound, which cannot overshoot.
        step = np.linalg.inv(features.T @ features / 4 + WEIGHT_PRIOR * np.eye(len(self.weights)))
        weights = self.weights
        for _ in range(100):
            gradient = features.T @ (right - sigmoid(features @ weights)) - WEIGHT_PRIOR * (weights - self.weights)
            weights = weights + step @ gradient

        floors = np.linspace(0.2, 0.8, 25)
        answered = sigmoid((features[:, 0] - floors[:, None] * self.unit) / 0.03)
        gains = answered @ (right.astype(float) - out_of_scope) - FLOOR_PRIOR * (floors - FLOOR) ** 2
        return replace(self, weights=weights, floor=float(floors[gains.argmax()]))

    def _features(self, scored: Scores) -> Floats:
        rows, top = np.arange(len(scored.scores)), scored.scores.argmax(axis=1)
        ones = np.ones(len(rows))
        first = scored.scores[rows, top]
        second = np.sort(np.column_stack([scored.scores, 0 * ones]), axis=1)[:, -2]  # a lone agent competes with 0
        ratio = second / np.maximum(first, 0.01)
        return np.column_stack([first, second, scored.nearness[rows, top], self.typical * ones, ratio, ones])
