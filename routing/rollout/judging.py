"""These functions decide whether a candidate is clearly worse.

The evidence is a Bayes factor. Unlike a p-value it may be looked at after every conversation: for two equal versions,
the chance that it ever reaches a threshold is about one over that threshold at most.
"""

import math
from dataclasses import dataclass
from typing import Literal

from routing.rollout.tally import Proportion, Tally

# How many times better two rates must explain the counts than one does.
CLEAR_EVIDENCE = 100
# Fewer than this may be one bad minute, or one person.
LEAST_CONVERSATIONS = 3


@dataclass(frozen=True)
class Harm:
    measure: Literal["failures", "thumbs"]
    reason: str


def find_harm(candidate: Tally, current: Tally) -> Harm | None:
    """Return the way in which the candidate is clearly worse, if there is one."""
    if is_clearly_higher(candidate.failures, current.failures):
        return Harm("failures", _reason("It failed", candidate.failures, current.failures))
    if is_clearly_higher(candidate.repeated_failures, current.repeated_failures):
        return Harm("failures", _reason("It failed repeatedly", candidate.repeated_failures, current.repeated_failures))
    if is_clearly_higher(candidate.first_failures, current.first_failures):
        return Harm("failures", _reason("Its first turn failed", candidate.first_failures, current.first_failures))
    if is_clearly_higher(candidate.thumbs_down, current.thumbs_down):
        return Harm("thumbs", _reason("It got a thumbs-down", candidate.thumbs_down, current.thumbs_down))
    return None


def is_clearly_higher(one: Proportion, other: Proportion) -> bool:
    if one.hits < LEAST_CONVERSATIONS or one.value <= other.value:
        return False
    together = Proportion(one.hits + other.hits, one.total + other.total)
    log_bayes_factor = _log_likelihood(one) + _log_likelihood(other) - _log_likelihood(together)
    return log_bayes_factor >= math.log(CLEAR_EVIDENCE)


def _log_likelihood(counts: Proportion) -> float:
    """Return how likely the counts are if they have one rate, which may equally be any from 0 to 1."""
    misses = counts.total - counts.hits
    return math.lgamma(counts.hits + 1) + math.lgamma(misses + 1) - math.lgamma(counts.total + 2)


def _reason(what: str, candidate: Proportion, current: Proportion) -> str:
    return (
        f"{what} in {candidate.hits:,} of {candidate.total:,} conversations ({candidate.value:.0%}), "
        f"against {current.hits:,} of {current.total:,} ({current.value:.0%}) for the current version."
    )
