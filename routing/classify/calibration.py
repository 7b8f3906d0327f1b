"""Turns scores into a confidence, and says when they are too low to act on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from routing.classify.encoder import Array
from routing.classify.examples import Source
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


def sigmoid(logit: Floats | float) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logit / 2))


@dataclass(frozen=True)
class Calibration:
    # The median top score of an example that is left out.
    typical: float
    weights: Floats
    floor: float = FLOOR
    head_start: float = 0.0
    # Added to the log-odds of every confidence. See `drift.py`.
    drift: float = 0.0

    @classmethod
    def default(cls, left_out_tops: Floats, weights: Sequence[float]) -> "Calibration":
        typical = 0.0
        if len(left_out_tops):
            typical = float(np.median(left_out_tops))
        return cls(typical, np.array(weights))

    @property
    def unit(self) -> float:
        """What a message that belongs here can be expected to score."""
        return min(max(self.typical, 0.05), 1)

    @property
    def scale(self) -> float:
        """What differences between scores are measured in. With a handful of examples, `unit` would magnify noise."""
        return max(self.unit, 0.4)

    def confidence(self, scores: list[float], nearness: list[float], *, in_scope: bool) -> float:
        log_odds = self.weights.dot(self.features(scores, nearness))
        if in_scope:
            log_odds += self.drift
        return 0.5 + 0.5 * math.tanh(log_odds / 2)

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
        """On lists, because numpy is slower for one short row."""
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
        drift=training.drift,
    )
    if not reviewed.any():
        return calibration
    scored = Scores(left_out.scores[reviewed], left_out.nearness[reviewed])
    return calibration.refit(scored, training.labels[reviewed], training.out_of_scope[reviewed])
