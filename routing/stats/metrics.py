"""Metrics, through OpenTelemetry's API. No attribute is one that a caller can choose, so their number is bounded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from opentelemetry import metrics

from agents.config.spec import AgentSpec
from agents.support import telemetry
from routing.breaker.rules import BreakerState
from routing.models import Approval, ToolCall
from routing.models.conditions import conditions
from routing.models.states import BreakerStatus
from routing.request.draft import DecisionDraft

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
_cost = _Total("hub.cost.usd", "Cost as reported, or else by its price", "hub.intent")
_unpriced = _Total("hub.unpriced.requests", "Requests of which some cost is unknown", "hub.intent")
_rejections = _Total("hub.rejections", "Requests over a limit, or shed", "hub.reason")
_tool_calls = _Total("hub.tool.calls", "Tool calls by status", telemetry.TOOL, "hub.status")
_breaker = _meter.create_gauge("hub.breaker.open", description="1 unless the agent's breaker is closed")
_healthy = _meter.create_gauge(
    "hub.agent.healthy", description="0 while an enabled agent is down, unproven or not set up"
)
_waiting = _meter.create_gauge("hub.approvals.waiting", description="Calls that wait for an approver")


def request(draft: DecisionDraft) -> None:
    summary = draft.summary_fields()
    usage = draft.usage()
    attributes = {
        "hub.intent": summary["intent"],
        "hub.door": draft.request.door.name,
        "hub.outcome": summary["outcome"],
    }
    _duration.record(draft.timeline.ms() / 1000, attributes)
    if draft.parts:
        _routing.record(draft.parts[0].route_ms / 1000, {"hub.stage": summary["stage"]})
    for part in draft.parts:
        for attempt in part.all_attempts:
            if not attempt.is_candidates_failure:
                _attempts.add(1, attempt.agent, attempt.result)
    if usage.input_tokens or usage.output_tokens or usage.cost:
        _tokens.add(usage.input_tokens, summary["intent"], "input")
        _tokens.add(usage.output_tokens, summary["intent"], "output")
        _cost.add(usage.cost, summary["intent"])
    if usage.unpriced:
        _unpriced.add(1, summary["intent"])


def rejection(code: str) -> None:
    _rejections.add(1, code)


def tool_call(call: ToolCall) -> None:
    _tool_calls.add(1, call.tool if call.is_known_tool else "", str(call.status))


def breaker(agent: str, state: BreakerState) -> None:
    _breaker.set(int(state.status is not BreakerStatus.CLOSED), {telemetry.AGENT: agent})


def read_stored_state(agents: Iterable[AgentSpec]) -> None:
    """Set the gauges that come from the database, and so are the same on every worker."""
    found = conditions(with_text=False)
    for agent in agents:
        if agent.enabled:
            _healthy.set(int(not found[agent.name].trouble), {telemetry.AGENT: agent.name})
    _waiting.set(Approval.pending_for_staff().count())
