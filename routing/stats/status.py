"""The hub's figures: over the whole log, or over a period and through time."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from agents.config.spec import AgentSpec
from agents.models import AgentConfig
from routing.breaker.rules import BreakerState
from routing.breaker.store import load_states
from routing.classify import router_model
from routing.classify.router_model import ROUTER
from routing.models import Rollup
from routing.models.conditions import Condition, conditions
from routing.stats import held_calls, thumbs
from routing.stats.rollups import DAY, HOUR, MINUTE, Counts, percentile, roll_up, total

# The length of a bucket and their number. The last is still filling.
PERIODS = {"1h": (MINUTE, 60), "24h": (HOUR, 24), "7d": (HOUR, 168), "30d": (DAY, 30)}


def status(agents: Iterable[AgentSpec], *, with_text: bool = True) -> dict[str, Any]:
    """Without `with_text`, a cause leaves out an error's own words, which may quote a message."""
    while roll_up():
        pass
    return _summary(agents, total(Rollup.objects.filter(seconds=DAY).values_list("counts", flat=True)), with_text)


def through_time(agents: Iterable[AgentSpec], period: str, *, with_text: bool = True) -> dict[str, Any]:
    by_start = buckets_of(period)
    now = time.time()
    starts, buckets = list(by_start), list(by_start.values())
    counts = total(buckets)
    summary = _summary(agents, counts, with_text, since=datetime.fromtimestamp(starts[0], UTC))
    for agent in summary["agents"]:
        agent["series"] = [bucket.get("agents", {}).get(agent["name"], {}).get("attempts", 0) for bucket in buckets]
    if summary["router"]:
        summary["router"]["series"] = [bucket.get("router", {}).get("attempts", 0) for bucket in buckets]
    return summary | {
        "now": now,
        "period": period,
        "minutes": (now - starts[0]) / MINUTE,
        "series": [_point(start, bucket) for start, bucket in zip(starts, buckets, strict=True)],
        "confidence": [counts.get("confidence", {}).get(str(tenth), 0) for tenth in range(10)],
        "stages": counts.get("stages", {}),
        "stand_ins": counts.get("stand_ins", {}),
    }


def buckets_of(period: str) -> dict[int, Counts]:
    """Return the counts of each of the period's buckets by its start, oldest first."""
    seconds, count = PERIODS[period]
    latest_start = int(time.time()) // seconds * seconds
    starts = [latest_start - seconds * back for back in reversed(range(count))]
    stored = dict(Rollup.objects.filter(seconds=seconds, start__gte=starts[0]).values_list("start", "counts"))
    return {start: stored.get(start, {}) for start in starts}


def _summary(
    agents: Iterable[AgentSpec], counts: Counts, with_text: bool, since: datetime | None = None
) -> dict[str, Any]:
    breakers = load_states()
    stored = set(AgentConfig.objects.values_list("name", flat=True))
    given = thumbs.by_agent(since)
    poor = thumbs.poorly_rated()
    found = conditions(with_text=with_text)

    def card(name: str, own_counts: Counts) -> dict[str, Any]:
        rated = {"thumbs_up": given[name, True], "thumbs_down": given[name, False], "poorly_rated": name in poor}
        return _card(own_counts, breakers.get(name, BreakerState()), found[name]) | rated

    def agent_card(agent: AgentSpec) -> dict[str, Any]:
        about = agent.model_dump(include={"name", "kind", "description", "enabled"})
        own_counts = counts.get("agents", {}).get(agent.name, {})
        return about | {"stored": agent.name in stored} | card(agent.name, own_counts) | teamwork(own_counts)

    router = {"name": ROUTER, "model": router_model.name(), **card(ROUTER, counts.get("router", {}))}
    return {
        **figures(counts),
        "routed_without_llm": _share_without_llm(counts),
        "learning": _learning(counts) if router_model.is_on() else None,
        "outside_content": held_calls.count(since),
        "outcomes": counts.get("outcomes", {}),
        "router": router if router_model.is_on() else None,
        "agents": [agent_card(agent) for agent in agents],
    }


def _point(start: int, counts: Counts) -> dict[str, Any]:
    return {"start": start, **figures(counts), "routed_without_llm": _share_without_llm(counts)}


def _share_without_llm(counts: Counts) -> float | None:
    if not counts.get("routed"):
        return None
    return float(1 - counts["by_llm"] / counts["routed"])


def _learning(counts: Counts) -> dict[str, Any]:
    """A message that the local model decided saved a call, unless it was then sampled."""
    sample = counts.get("sample", {})
    judged = sample.get("judged", 0)
    return {
        "calls_saved": max(counts.get("by_local_model", 0) - sample.get("calls", 0), 0),
        "sampled": judged,
        "agreement": sample["agreed"] / judged if judged else None,
    }


def figures(counts: Counts) -> dict[str, Any]:
    errors = counts.get("errors", 0)
    if isinstance(errors, dict):  # an agent's and the router's are counted by kind
        errors = sum(errors.values())
    return {
        "requests": counts.get("requests", 0),
        "errors": errors,
        "p50_ms": percentile(counts.get("latency", {}), 0.5),
        "p95_ms": percentile(counts.get("latency", {}), 0.95),
        "tokens": counts.get("tokens", 0),
        "cost_usd": counts.get("cost", 0),
        "unpriced_requests": counts.get("unpriced", 0),
    }


def teamwork(counts: Counts) -> dict[str, int]:
    """Return how often an agent handed a message over, was handed one, and was consulted."""
    return {name: counts.get(name, 0) for name in ("hand_overs_made", "hand_overs_received", "times_consulted")}


def _card(counts: Counts, breaker: BreakerState, condition: Condition) -> dict[str, Any]:
    return {
        **breaker.as_dict(),
        "state": condition.state,
        "cause": condition.cause,
        "can_reset": condition.can_reset,
        "health": condition.health,
        "trouble": condition.trouble,
        **figures(counts),
        "attempts": counts.get("attempts", 0),
        "errors_by_kind": counts.get("errors", {}),
    }
