"""The hub's figures: over the whole log, or over a period and through time."""

import time
from collections.abc import Iterable
from typing import Any

from django.conf import settings

from agents.models import Health
from agents.spec import AgentSpec
from routing.breaker.rules import State, Status
from routing.classify import llm
from routing.figures.rollups import DAY, HOUR, MINUTE, Counts, percentile, roll_up, total
from routing.models import Breaker, Rollup

# The length of a bucket and their number. The last is still filling.
PERIODS = {"1h": (MINUTE, 60), "24h": (HOUR, 24), "7d": (HOUR, 168), "30d": (DAY, 30)}


def status(agents: Iterable[AgentSpec]) -> dict[str, Any]:
    while roll_up():
        pass
    return _summary(agents, total(Rollup.objects.filter(seconds=DAY).values_list("counts", flat=True)))


def through_time(agents: Iterable[AgentSpec], period: str) -> dict[str, Any]:
    (seconds, count), now = PERIODS[period], time.time()
    starts = [int(now) - int(now) % seconds - seconds * back for back in reversed(range(count))]
    stored = dict(Rollup.objects.filter(seconds=seconds, start__gte=starts[0]).values_list("start", "counts"))
    buckets = [stored.get(start, {}) for start in starts]
    summary = _summary(agents, counts := total(buckets))
    for agent in summary["agents"]:
        agent["series"] = [bucket.get("agents", {}).get(agent["name"], {}).get("attempts", 0) for bucket in buckets]
    return summary | {
        "now": now,
        "period": period,
        "minutes": (now - starts[0]) / MINUTE,
        "series": [{"start": start, **_figures(bucket)} for start, bucket in zip(starts, buckets, strict=True)],
        "confidence": [counts.get("confidence", {}).get(str(tenth), 0) for tenth in range(10)],
        **{name: counts.get(name, {}) for name in ("stages", "handovers")},
    }


def _summary(agents: Iterable[AgentSpec], counts: Counts) -> dict[str, Any]:
    breakers, checks = Breaker.states(), {each.agent: each for each in Health.objects.all()}
    router = {"model": settings.HUB_ROUTER_MODEL, **breakers.get(llm.ROUTER, State()).as_dict()}
    return {
        **_figures(counts),
        "routed_without_llm": 1 - counts["by_llm"] / counts["routed"] if counts.get("routed") else None,
        "outcomes": counts.get("outcomes", {}),
        "router": router if llm.is_on() else None,
        "agents": [
            _agent(agent, counts.get("agents", {}).get(agent.name, {}), breakers.get(agent.name, State()), checks)
            for agent in agents
        ],
    }


def _figures(counts: Counts) -> dict[str, Any]:
    errors = counts.get("errors", 0)
    return {
        "requests": counts.get("requests", 0),
        "errors": sum(errors.values()) if isinstance(errors, dict) else errors,
        "p50_ms": percentile(counts.get("latency", {}), 0.5),
        "p95_ms": percentile(counts.get("latency", {}), 0.95),
        "tokens": counts.get("tokens", 0),
        "cost_usd": counts.get("cost", 0),
    }


def _agent(agent: AgentSpec, counts: Counts, breaker: State, checks: dict[str, Health]) -> dict[str, Any]:
    check = checks.get(agent.name)
    health, trouble = (check.status, check.trouble) if check else ("unknown", "")
    if breaker.status in (Status.OPEN, Status.HALF_OPEN) and not trouble:
        health, trouble = "unhealthy", breaker.reason
    return {
        **{field: getattr(agent, field) for field in ("name", "kind", "description", "enabled")},
        "stored": agent.pattern != agent.name,
        **breaker.as_dict(),
        "health": health,
        "trouble": trouble,
        **_figures(counts),
        "attempts": counts.get("attempts", 0),
        "errors_by_kind": counts.get("errors", {}),
    }
