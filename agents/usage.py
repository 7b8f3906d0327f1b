"""The tokens and money that a turn has used."""

from dataclasses import dataclass, field
from typing import Any

MAX_REPORTED_TOKENS = 10**8
MAX_REPORTED_COST = 10**6
# The unit in which xAI reports a cost.
TICKS_PER_USD = 10**10


def as_tokens(value: Any) -> int:
    return int(_bounded(value, MAX_REPORTED_TOKENS))


def as_cost(value: Any) -> float:
    return _bounded(value, MAX_REPORTED_COST)


def ticks_as_cost(value: Any) -> float:
    return _bounded(value, MAX_REPORTED_COST * TICKS_PER_USD) / TICKS_PER_USD


def _bounded(value: Any, limit: int) -> float:
    """0 for whatever is not a number from 0 up to `limit`."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return 0.0
    return number if 0 <= number < limit and not isinstance(value, bool) else 0.0


@dataclass
class CallUsage:
    """What one call to a model or a remote agent used."""

    input_tokens: int = 0
    output_tokens: int = 0
    # None if it was not reported.
    cost: float | None = None
    # Whether the tokens are the hub's own guess, and whether that is because the call was cut short.
    estimated: bool = False
    stopped: bool = False
    # The parts of `input_tokens` that were read from the provider's cache, and written to it.
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    # The latest of each count as it was reported, since the next report may have only some of them.
    counts: dict[str, int] = field(default_factory=dict, repr=False, compare=False)

    @property
    def is_empty(self) -> bool:
        return not (self.input_tokens or self.output_tokens) and self.cost is None


@dataclass
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    _calls: list[CallUsage] = field(default_factory=list, init=False, repr=False, compare=False)

    def add(self, other: "Usage") -> None:
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cost += other.cost

    def add_call(self, call: CallUsage) -> None:
        """Add a call by one of the hub's own kinds of agent. An estimate is kept out of the totals."""
        if not call.is_empty:
            self._calls.append(call)
        if not call.estimated:
            self.add(Usage(call.input_tokens, call.output_tokens, call.cost or 0))

    def calls(self) -> list[CallUsage]:
        """Return each call's usage. Whatever an agent's own code has added to the totals counts as one more call."""
        reported = [call for call in self._calls if not call.estimated]
        input_tokens = as_tokens(self.input_tokens) - sum(call.input_tokens for call in reported)
        output_tokens = as_tokens(self.output_tokens) - sum(call.output_tokens for call in reported)
        cost = round(as_cost(self.cost) - sum(call.cost or 0 for call in reported), 12)
        rest = CallUsage(max(input_tokens, 0), max(output_tokens, 0), cost if cost > 0 else None)
        return list(self._calls) if rest.is_empty else [*self._calls, rest]
