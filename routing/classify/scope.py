"""The chance that a message is for no agent at all, fitted on the router model's verdicts.

Examples cannot cover all that is out of scope, but verdicts show what a low score for every agent means on this hub.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from routing.classify.calibration import sigmoid
from routing.classify.ridge import Floats, Scores
from routing.classify.training_set import TrainingSet

# Verdicts of each kind, in scope and out of it, before the fit is trusted.
ENOUGH = 20
# How strongly the weights are held to 0.
PRIOR = 0.02


@dataclass(frozen=True)
class ScopeModel:
    fallback: int
    weights: Floats

    def chance_out_of_scope(self, scores: Sequence[float]) -> float:
        return float(sigmoid(self.weights.dot(_features(scores, self.fallback))))


def fit_scope(training: TrainingSet, left_out: Scores) -> ScopeModel | None:
    verdicts = training.learned & ~training.outdated
    out_of_scope = training.out_of_scope[verdicts]
    if min(out_of_scope.sum(), (~out_of_scope).sum()) < ENOUGH:
        return None
    fallback = int(training.labels[training.out_of_scope][0])
    features = np.array([_features(scores, fallback) for scores in left_out.scores[verdicts].tolist()])
    weights = np.zeros(features.shape[1])
    for _ in range(20):  # Newton's method
        chances = sigmoid(features @ weights)
        gradient = features.T @ (out_of_scope - chances) - PRIOR * weights
        hessian = (features.T * (chances * (1 - chances))) @ features + PRIOR * np.eye(len(weights))
        weights = weights + np.linalg.solve(hessian, gradient)
    return ScopeModel(fallback, weights)


def _features(scores: Sequence[float], fallback: int) -> tuple[float, ...]:
    best_agent = max([*scores[:fallback], *scores[fallback + 1 :]])
    return best_agent, scores[fallback], 1
