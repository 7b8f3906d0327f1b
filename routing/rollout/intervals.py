"""These functions estimate a figure with its 95% interval."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from routing.rollout.tally import Proportion

Z = 1.96
# With fewer values, not even the whole range holds the median 95% of the time.
LEAST_VALUES = 6


class Estimate(NamedTuple):
    value: float
    # None if there are too few values to say.
    interval: tuple[float, float] | None = None


def of_proportion(counts: Proportion) -> Estimate | None:
    """Return Wilson's interval, which holds for few conversations and for rates near 0."""
    if not counts.total:
        return None
    centre = (counts.hits + Z**2 / 2) / (counts.total + Z**2)
    margin = Z * math.sqrt(counts.hits * (1 - counts.value) + Z**2 / 4) / (counts.total + Z**2)
    return Estimate(counts.value, (max(centre - margin, 0), min(centre + margin, 1)))


def of_median(values: Sequence[float]) -> Estimate | None:
    if not values:
        return None
    ordered = sorted(values)
    if len(ordered) < LEAST_VALUES:
        return Estimate(statistics.median(ordered))
    outside = max(math.floor((len(ordered) - 1 - Z * math.sqrt(len(ordered))) / 2), 0)
    return Estimate(statistics.median(ordered), (ordered[outside], ordered[-1 - outside]))


def of_mean(values: Sequence[float]) -> Estimate | None:
    """Return the mean of amounts that cannot be negative."""
    if not values:
        return None
    mean = statistics.fmean(values)
    if len(values) < LEAST_VALUES:
        return Estimate(mean)
    students_t = Z + 2.4 / (len(values) - 2)  # within 1% of it
    margin = students_t * statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(mean, (max(mean - margin, 0), mean + margin))
