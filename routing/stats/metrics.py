"""Metrics, through OpenTelemetry's API. No attribute is one that a caller can choose, so their number is bounded."""

from collections import defaultdict
from collections.abc import Iterator

from opentelemetry import metrics

from agents.support import telemetry
from routing.breaker.rules import BreakerState
from routing.models import ToolCall
from routing.models.states import BreakerStatus
from routing.pipeline.draft import DecisionDraft

_SECONDS = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120]

_meter = metrics.get_meter("agent-hub")


class _Total:
    """A counter that is added up here and read at collection, which is far cheaper than the SDK's `add`."""

    def __init__(self, name: str, description: str, *attributes: str) -> None:
        self._attributes = attributes
        self._totals: dict[tuple[str, ...], float] = defaultdict(int)
        _meter.create_observable_counter(name, [self._observe], description=description)

    def add(self, amount: float, *values: str) -> None:
        self._totals[values] += amount

    def _observe(self, options: metrics.CallbackOptions) -> Iterator[metrics.Observation]:
        for values, total in self._totals.copy().items():
            yield metrics.Observation(total, dict(zip(self._attributes, values, strict=True)))


_duration = _meter.create_histogram("hub.request.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS)
_routing = _meter.create_histogram("hub.routing.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS)
_attempts = _Total("hub.attempts", "Attempts by agent and result", telemetry.AGENT, "hub.result")
_tokens = _Total("hub.tokens", "Tokens used by agents and the LLM router", "hub.intent", "gen_ai.token.type")
_cost = _Total("hub.cost.usd", "Cost as providers report it", "hub.intent")
_rejections = _Total("hub.rejections", "Requests over a limit, or shed", "hub.reason")
_tool_calls = _Total("hub.tool.calls", "Tool calls by status", telemetry.TOOL, "hub.status")
_breaker = _meter.create_gauge("hub.breaker.open", description="1 unless the agent's breaker is closed")


def request(draft: DecisionDraft) -> None:
    verdict = draft.verdict()
    usage = draft.usage()
    attributes = {"hub.intent": verdict["intent"], "hub.door": draft.request.door, "hub.outcome": verdict["outcome"]}
    _duration.record(draft.timeline.ms() / 1000, attributes)
    if draft.parts:
        _routing.record(draft.parts[0].route_ms / 1000, {"hub.stage": verdict["stage"]})
    for part in draft.parts:
        for attempt in part.attempts:
            _attempts.add(1, attempt.agent, attempt.result)
    if usage.input_tokens or usage.output_tokens or usage.cost:
        _tokens.add(usage.input_tokens, verdict["intent"], "input")
        _tokens.add(usage.output_tokens, verdict["intent"], "output")
        _cost.add(usage.cost, verdict["intent"])


def rejection(code: str) -> None:
    _rejections.add(1, code)


def tool_call(call: ToolCall) -> None:
    _tool_calls.add(1, call.tool if call.is_known_tool else "", str(call.status))


def breaker(agent: str, state: BreakerState) -> None:
    _breaker.set(int(state.status is not BreakerStatus.CLOSED), {telemetry.AGENT: agent})
