"""Calibration turns scores into a confidence, and says when they are too low to act on or are for no agent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from routing.classify.encoder import Array
from routing.classify.examples import Forecast, Source
from routing.classify.ridge import Floats, Indices, Scores
from routing.classify.training_set import TrainingSet

# Abstain under this share of what an example typically scores.
FLOOR = 0.5
# Verdicts are on the hard messages, which pull the typical score down. This is the floor when all are learned.
LEARNED_FLOOR = 0.75
# How much reviewed evidence it takes to move the weights, the floor and the head start.
WEIGHT_PRIOR = 3.0
FLOOR_PRIOR = 300.0
HEAD_START_PRIOR = 50
# Examples cover what is out of scope less well than any agent's subject, so `fallback` gets a head start:
# this much of a typical score, times the share of reviewed and learned messages that were out of scope.
HEAD_START = 0.35

# The drift is how far confidence runs high or low on this hub's traffic, going by the router model's verdicts.
# Only the newest count, since the model that made the others has moved on.
RECENT = 400
# Guesses under this confidence say little about those that are sure enough to stand.
LEAST_CONFIDENCE = 0.5
# The router model slips too. Without this, no confidence could be higher than its own accuracy.
SLIP_RATE = 0.05
# How far the drift is expected to be from 0, before there are verdicts. All of these are in log-odds.
SPREAD = 0.7
LOWEST, HIGHEST = -3.0, 0.25

# Verdicts of each kind, in scope and out of it, before the scope model is trusted.
ENOUGH_FOR_SCOPE = 20
# How strongly its weights are held to 0.
SCOPE_PRIOR = 0.02


def sigmoid(logit: Floats | float) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logit / 2))


@dataclass(frozen=True)
class Calibration:
    # The median top score of an example that is left out.
    typical: float
    weights: Floats
    floor: float = FLOOR
    head_start: float = 0.0
    # Added to the log-odds of every confidence.
    drift: float = 0.0

    @classmethod
    def default(cls, left_out_tops: Floats, weights: Sequence[float]) -> "Calibration":
        typical = 0.0
        if len(left_out_tops):
            typical = float(np.median(left_out_tops))
        return cls(typical, np.array(weights))

    @property
    def unit(self) -> float:
        """Return what a message that belongs here can be expected to score."""
        return min(max(self.typical, 0.05), 1)

    @property
    def scale(self) -> float:
        """Return what scores are measured in. With a handful of examples, `unit` would magnify noise."""
        return max(self.unit, 0.4)

    def confidence(self, scores: list[float], nearness: list[float], *, in_scope: bool) -> float:
        logit = self.weights.dot(self.features(scores, nearness))
        if in_scope:
            logit += self.drift
        return 0.5 + 0.5 * math.tanh(logit / 2)

    def refit(self, reviewed: Scores, labels: Indices, out_of_scope: NDArray[np.bool_]) -> "Calibration":
        """Move from the defaults towards what staff found, judging each reviewed message as if left out."""
        features = np.array(list(map(self.features, reviewed.scores.tolist(), reviewed.nearness.tolist())))
        right = reviewed.scores.argmax(axis=1) == labels
        # Newton's method with the Hessian's upper bound, which cannot overshoot.
        step = np.linalg.inv(features.T @ features / 4 + WEIGHT_PRIOR * np.eye(len(self.weights)))
        weights = self.weights
        for _ in range(100):
            gradient = features.T @ (right - sigmoid(features @ weights)) - WEIGHT_PRIOR * (weights - self.weights)
            weights = weights + step @ gradient

        floors = np.linspace(0.2, 0.8, 25)
        answered = sigmoid((features[:, 0] - floors[:, None] * self.unit) / 0.03)
        gains = answered @ (right.astype(float) - out_of_scope) - FLOOR_PRIOR * (floors - self.floor) ** 2
        return replace(self, weights=weights, floor=float(floors[gains.argmax()]))

    def features(self, scores: list[float], nearness: list[float]) -> tuple[float, ...]:
        """Return the evidence for a confidence. It works on lists, because numpy is slower for one short row."""
        first = max(scores)
        top = scores.index(first)
        second = sorted([*scores, 0])[-2]  # a lone agent competes with 0
        rival_nearness = max([*nearness[:top], *nearness[top + 1 :], 0])
        return first, second, nearness[top], self.typical, second / max(first, 0.01), rival_nearness, 1


def calibrate(training: TrainingSet, left_out: Scores, vectors: Array | None, weights: Sequence[float]) -> Calibration:
    typical = ~training.out_of_scope & (training.sources != Source.NAME)
    # An example that the encoder cannot read scores on n-grams alone, and so lower than the others.
    if vectors is not None:
        readable = typical & vectors.any(axis=1)
        if readable.any():
            typical = readable
    calibration = Calibration.default(left_out.scores.max(axis=1)[typical], weights)
    reviewed = training.sources == Source.REVIEW
    from_traffic = reviewed | training.learned
    share_out_of_scope = (from_traffic & training.out_of_scope).sum() / (from_traffic.sum() + HEAD_START_PRIOR)
    calibration = replace(
        calibration,
        floor=FLOOR + float(training.learned.mean()) * (LEARNED_FLOOR - FLOOR),
        head_start=HEAD_START * calibration.unit * float(share_out_of_scope),
        drift=estimate_drift(training.forecasts),
    )
    if not reviewed.any():
        return calibration
    scored = Scores(left_out.scores[reviewed], left_out.nearness[reviewed])
    return calibration.refit(scored, training.labels[reviewed], training.out_of_scope[reviewed])


def log_odds(confidence: float) -> float:
    bounded = min(max(confidence, 1e-4), 1 - 1e-4)
    return math.log(bounded / (1 - bounded))


def estimate_drift(forecasts: Sequence[Forecast]) -> float:
    """Return the likeliest drift. `forecasts` are oldest first."""
    telling = [each for each in forecasts if each.log_odds >= log_odds(LEAST_CONFIDENCE)][-RECENT:]
    if not telling:
        return 0.0
    drifts = np.linspace(LOWEST, HIGHEST, 66).round(2)
    right = 1 / (1 + np.exp(-(drifts[:, None] + [each.log_odds for each in telling])))
    agrees = SLIP_RATE + (1 - 2 * SLIP_RATE) * right
    likelihoods = np.log(np.where([each.agreed for each in telling], agrees, 1 - agrees)).sum(axis=1)
    return float(drifts[np.argmax(likelihoods - drifts**2 / (2 * SPREAD**2))])


@dataclass(frozen=True)
class ScopeModel:
    """This gives the chance that a message is for no agent at all.

    Examples cannot cover all that is out of scope, but verdicts show what a low score for every agent means here.
    """

    fallback: int
    weights: Floats

    def chance_out_of_scope(self, scores: Sequence[float]) -> float:
        return float(sigmoid(self.weights.dot(_scope_features(scores, self.fallback))))


def fit_scope(training: TrainingSet, left_out: Scores) -> ScopeModel | None:
    verdicts = training.learned & ~training.outdated
    out_of_scope = training.out_of_scope[verdicts]
    if min(out_of_scope.sum(), (~out_of_scope).sum()) < ENOUGH_FOR_SCOPE:
        return None
    fallback = int(training.labels[training.out_of_scope][0])
    features = np.array([_scope_features(scores, fallback) for scores in left_out.scores[verdicts].tolist()])
    weights = np.zeros(features.shape[1])
    for _ in range(20):  # Newton's method
        chances = sigmoid(features @ weights)
        gradient = features.T @ (out_of_scope - chances) - SCOPE_PRIOR * weights
        hessian = (features.T * (chances * (1 - chances))) @ features + SCOPE_PRIOR * np.eye(len(weights))
        weights = weights + np.linalg.solve(hessian, gradient)
    return ScopeModel(fallback, weights)


def _scope_features(scores: Sequence[float], fallback: int) -> tuple[float, ...]:
    best_agent = max([*scores[:fallback], *scores[fallback + 1 :]])
    return best_agent, scores[fallback], 1
