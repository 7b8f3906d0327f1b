"""The hub's figures, from the log."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import Avg, Count, Q, Sum

from agents.models import Health
from agents.spec import AgentSpec
from routing.breaker.rules import State, Status
from routing.classify import llm
from routing.models import Breaker, Decision
from routing.outcome import Outcome

_FAILED = Q(outcome__in=[Outcome.REROUTED, Outcome.UNAVAILABLE, Outcome.FAILED])
_FIGURES = {
    "requests": Count("pk"),
    "failures": Count("pk", filter=_FAILED),
    "mean_route_ms": Avg("route_ms", default=0),
    "mean_ms": Avg("total_ms", default=0),
    "tokens": Sum("input_tokens", default=0) + Sum("output_tokens", default=0),
    "cost_usd": Sum("cost", default=0),
}


def status(agents: Iterable[AgentSpec], since: datetime | None = None) -> dict[str, Any]:
    """Totals, and the same figures for the requests that were routed to each agent."""
    decisions = Decision.objects.filter(created__gte=since) if since else Decision.objects.all()
    admitted = decisions.exclude(outcome=Outcome.LIMITED).order_by()
    by_agent = {row["intent"]: row for row in admitted.values("intent").annotate(**_FIGURES)}
    breakers, checks = Breaker.states(), {each.agent: each for each in Health.objects.all()}
    return {
        **admitted.aggregate(**_FIGURES),
        "outcomes": dict(decisions.order_by("outcome").values_list("outcome").annotate(Count("pk"))),
        "router": {"model": settings.HUB_ROUTER_MODEL, **breakers.get(llm.ROUTER, State()).as_dict()}
        if llm.is_on()
        else None,
        "agents": [
            {
                "name": agent.name,
                "kind": agent.kind,
                "description": agent.description,
                **_health(checks.get(agent.name), breakers.get(agent.name, State())),
                "enabled": agent.enabled,
                **breakers.get(agent.name, State()).as_dict(),
                **{figure: by_agent.get(agent.name, {}).get(figure, 0) for figure in _FIGURES},
            }
            for agent in agents
        ],
    }


def _health(check: Health | None, breaker: State) -> dict[str, str]:
    if breaker.status in (Status.OPEN, Status.HALF_OPEN) and not (check and check.trouble):
        return {"health": "unhealthy", "trouble": breaker.reason}
    return {"health": check.status, "trouble": check.trouble} if check else {"health": "unknown", "trouble": ""}
