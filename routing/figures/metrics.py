"""Metrics, through OpenTelemetry's API. No attribute is one that a caller can choose, so their number is bounded."""

from opentelemetry import metrics

from agents import telemetry
from routing.breaker.rules import State, Status
from routing.record import Record

_SECONDS = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120]

_meter = metrics.get_meter("agent-hub")
_duration = _meter.create_histogram("hub.request.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS)
_routing = _meter.create_histogram("hub.routing.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS)
_attempts = _meter.create_counter("hub.attempts", description="Attempts by agent and result")
_tokens = _meter.create_counter("hub.tokens", description="Tokens used by agents and the LLM router")
_cost = _meter.create_counter("hub.cost.usd", description="Cost as providers report it")
_rejections = _meter.create_counter("hub.rejections", description="Requests over a limit")
_tool_calls = _meter.create_counter("hub.tool.calls")
_breaker = _meter.create_gauge("hub.breaker.open", description="1 unless the agent's breaker is closed")


def request(record: Record) -> None:
    verdict, usage = record.verdict(), record.usage()
    agent = {"hub.intent": verdict["intent"]}
    _duration.record(
        record.timeline.ms() / 1000, agent | {"hub.door": record.request.door, "hub.outcome": verdict["outcome"]}
    )
    if record.parts:
        _routing.record(record.parts[0].route_ms / 1000, {"hub.stage": verdict["stage"]})
    for attempt in (attempt for part in record.parts for attempt in part.attempts):
        _attempts.add(1, {telemetry.AGENT: attempt.agent, "hub.result": attempt.result})
    if usage.input_tokens or usage.output_tokens or usage.cost:
        _tokens.add(usage.input_tokens, agent | {"gen_ai.token.type": "input"})
        _tokens.add(usage.output_tokens, agent | {"gen_ai.token.type": "output"})
        _cost.add(usage.cost, agent)


def rejection(code: str) -> None:
    _rejections.add(1, {"hub.reason": code})


def tool_call(tool: str, status: str) -> None:
    _tool_calls.add(1, {telemetry.TOOL: tool, "hub.status": status})


def breaker(agent: str, state: State) -> None:
    _breaker.set(int(state.status is not Status.CLOSED), {telemetry.AGENT: agent})
