"""How far the local model's confidence runs high or low on this hub's traffic, going by the router model's verdicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Only the newest count, since the model that made the others has moved on.
RECENT = 400
# Guesses under this confidence say little about those that are sure enough to stand.
LEAST_CONFIDENCE = 0.5
# The router model slips too. Without this, no confidence could be higher than its own accuracy.
SLIP_RATE = 0.05
# How far the drift is expected to be from 0, before there are verdicts. All of these are in log-odds.
SPREAD = 0.7
LOWEST, HIGHEST = -3.0, 0.25


@dataclass(frozen=True)
class Forecast:
    """What the local model made of a message before the router model judged it."""

    # Its confidence, without the drift that it then had.
    log_odds: float
    agreed: bool


def log_odds(confidence: float) -> float:
    bounded = min(max(confidence, 1e-4), 1 - 1e-4)
    return math.log(bounded / (1 - bounded))


def estimate(forecasts: Sequence[Forecast]) -> float:
    """The likeliest drift. `forecasts` are oldest first."""
    telling = [each for each in forecasts if each.log_odds >= log_odds(LEAST_CONFIDENCE)][-RECENT:]
    if not telling:
        return 0.0
    drifts = np.linspace(LOWEST, HIGHEST, 66).round(2)
    right = 1 / (1 + np.exp(-(drifts[:, None] + [each.log_odds for each in telling])))
    agrees = SLIP_RATE + (1 - 2 * SLIP_RATE) * right
    likelihoods = np.log(np.where([each.agreed for each in telling], agrees, 1 - agrees)).sum(axis=1)
    return float(drifts[np.argmax(likelihoods - drifts**2 / (2 * SPREAD**2))])
