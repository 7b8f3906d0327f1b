"""The circuit breaker as plain values. Each function proposes the next state, or None for no change."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from agents.config.spec import BreakerSpec
from routing.models.states import BreakerStatus

WINDOW = 20
MIN_CALLS = 10
MAX_OPEN_SECONDS = 300
MAX_RETRY_AFTER = 24 * 3600


@dataclass(frozen=True)
class BreakerState:
    status: BreakerStatus = BreakerStatus.CLOSED
    # Grows with every change. A call's result counts only in the generation that admitted it.
    generation: int = 0
    # Times opened since it was last closed.
    trips: int = 0
    # Open: when the probe may start. Half open: the probe's deadline.
    until: float = 0
    reason: str = ""

    def wait(self, now: float) -> int:
        """Whole seconds after which another try makes sense."""
        if self.status is BreakerStatus.FORCED_OPEN:
            return MAX_OPEN_SECONDS
        if self.status is BreakerStatus.OPEN:
            return max(math.ceil(self.until - now), 1)
        return 1

    def as_dict(self) -> dict[str, Any]:
        return {"breaker": self.status.value, "generation": self.generation, "until": self.until, "reason": self.reason}


@dataclass(frozen=True)
class CallResult:
    # None for a call that says nothing of the agent's health, such as a cancelled one.
    failed: bool | None = None
    retry_after: float = 0


@dataclass(frozen=True)
class RecentResults:
    """One process's recent results while closed."""

    generation: int = 0
    failed: Sequence[bool] = ()
    in_a_row: int = 0

    def after(self, failed: bool) -> "RecentResults":
        window = (*self.failed, failed)[-WINDOW:]
        in_a_row = self.in_a_row + 1 if failed else 0
        return RecentResults(self.generation, window, in_a_row)

    def why_open(self, spec: BreakerSpec) -> str:
        """Why the breaker should open, or nothing."""
        if self.in_a_row >= spec.failures:
            if self.in_a_row > 1:
                return f"{self.in_a_row} failures in a row"
            return "1 failure"
        failures = sum(self.failed)
        calls = len(self.failed)
        # The failure rate never opens the breaker on fewer failures than the operator has allowed.
        if calls >= MIN_CALLS and 2 * failures >= calls and failures >= spec.failures:
            return f"{failures} of the last {calls} calls failed"
        return ""


def probe(state: BreakerState, now: float, lease: float) -> BreakerState | None:
    """Start the one probe: once the wait is over, or in place of a probe that has missed its deadline."""
    if state.status in (BreakerStatus.OPEN, BreakerStatus.HALF_OPEN) and now >= state.until:
        return _next(state, BreakerStatus.HALF_OPEN, "trying one request", until=now + lease)
    return None


def trip(state: BreakerState, spec: BreakerSpec, now: float, reason: str, retry_after: float = 0) -> BreakerState:
    max_backoff = max(MAX_OPEN_SECONDS, spec.open_seconds)
    backoff = min(spec.open_seconds * 2 ** min(state.trips, 32), max_backoff)
    seconds = max(backoff, min(retry_after, MAX_RETRY_AFTER))
    return _next(state, BreakerStatus.OPEN, reason, until=now + seconds, trips=state.trips + 1)


def release(state: BreakerState, now: float) -> BreakerState:
    """The probe ended without showing either way, so the next request may probe at once."""
    return _next(state, BreakerStatus.OPEN, "the probe ended without a result", until=now)


def close(state: BreakerState, reason: str) -> BreakerState:
    return _next(state, BreakerStatus.CLOSED, reason, until=0, trips=0)


def force_open(state: BreakerState, reason: str) -> BreakerState:
    return _next(state, BreakerStatus.FORCED_OPEN, reason, until=0)


def settle(
    state: BreakerState, counts: RecentResults, spec: BreakerSpec, now: float, generation: int, result: CallResult
) -> tuple[BreakerState | None, RecentResults]:
    """Take in the result of a call that was admitted in `generation`."""
    if generation != state.generation:
        return None, counts
    if state.status is BreakerStatus.HALF_OPEN:
        if result.failed is None:
            return release(state, now), counts
        if result.failed:
            return trip(state, spec, now, "the probe failed", result.retry_after), counts
        return close(state, "the probe succeeded"), counts
    if result.failed is None:
        return None, counts
    if counts.generation != generation:
        counts = RecentResults(generation)
    counts = counts.after(result.failed)
    reason = counts.why_open(spec)
    if not (result.failed and reason):
        return None, counts
    return trip(state, spec, now, reason, result.retry_after), counts


def _next(state: BreakerState, status: BreakerStatus, reason: str, **changes: Any) -> BreakerState:
    return replace(state, status=status, reason=reason, generation=state.generation + 1, **changes)
