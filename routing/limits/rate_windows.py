"""One worker's moving windows. Nothing here awaits, so requests that arrive together are counted exactly."""

import math
from collections import deque

from routing.support.rate import Quota, Rate

_SWEEP_SECONDS = 60


class RateWindows:
    def __init__(self) -> None:
        self._expiries: dict[tuple[str, int], deque[float]] = {}
        self._next_sweep = 0.0

    def take(self, key: str, rate: Rate, now: float) -> Quota:
        """Count one request if there is room. A refused request is not counted."""
        self._sweep(now)
        expiries = self._expiries.setdefault((key, rate.seconds), deque())
        while expiries and expiries[0] <= now:
            expiries.popleft()
        granted = len(expiries) < rate.count
        if granted:
            expiries.append(now + rate.seconds)
        # The window holds more than the limit after the limit was lowered.
        frees_room = expiries[max(len(expiries) - rate.count, 0)]
        reset = min(math.ceil(frees_room - now), rate.seconds)
        return Quota(rate, granted, max(rate.count - len(expiries), 0), reset)

    def peek(self, key: str, rate: Rate, now: float) -> Quota:
        """What `take` would say."""
        quota = self.take(key, rate, now)
        if quota.granted:
            self.give_back(key, rate)
        return quota

    def give_back(self, key: str, rate: Rate) -> None:
        expiries = self._expiries.get((key, rate.seconds))
        if expiries:
            expiries.pop()

    def _sweep(self, now: float) -> None:
        if now >= self._next_sweep:
            self._expiries = {
                key: expiries for key, expiries in self._expiries.items() if expiries and expiries[-1] > now
            }
            self._next_sweep = now + _SWEEP_SECONDS
