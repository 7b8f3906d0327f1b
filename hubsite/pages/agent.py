"""How one agent has been doing, and what people said against its answers."""

from collections.abc import Callable, Mapping
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from agents.models import AgentConfig
from agents.support.text import storable
from hubsite.auth.staff import staff_only
from hubsite.pages.charts import Chart, Mark
from hubsite.templatetags.hub import duration
from routing.classify.router_model import ROUTER
from routing.models import Charge
from routing.models.conditions import conditions
from routing.models.decision import READ_TEXT
from routing.stats import thumbs
from routing.stats.agent_history import AgentHistory, agent_history
from routing.stats.other_names import rename_from, renames_to
from routing.stats.rollups import DAY
from routing.stats.status import PERIODS
from routing.support.amounts import in_dollars

COMPLAINTS = 20

Figures = Mapping[str, Any]


@staff_only
def page(request: HttpRequest, name: str) -> HttpResponse:
    """Show an agent's page. An old name keeps its page, and so does a removed agent while the ledger names it."""
    name = storable(name)
    agent = AgentConfig.objects.filter(name=name).first()
    renamed = rename_from(name)
    if not (agent or renamed or name == ROUTER or Charge.objects.filter(agent=name).exists()):
        raise Http404
    period = request.GET.get("period", "")
    if period not in PERIODS:
        period = "24h"
    with_text = request.user.has_perm(READ_TEXT)
    history = agent_history(name, period)
    complaints = thumbs.complaints(name, COMPLAINTS)
    if not with_text:
        for decision in complaints:
            decision.withhold_text()
    context = {
        "name": name,
        "is_router": name == ROUTER,
        "agent": agent,
        "condition": conditions(with_text=with_text)[name] if agent or name == ROUTER else None,
        "former_names": renames_to(name) if agent else [],
        "renamed": renamed,
        "periods": PERIODS,
        "period": period,
        "total": history.total,
        "rated": history.total["up"] + history.total["down"],
        "is_poorly_rated": name in thumbs.poorly_rated(),
        "charts": _charts(history),
        "changes": history.changes,
        "complaints": complaints,
    }
    return render(request, "hub/agent.html", context)


def _charts(history: AgentHistory) -> list[Chart]:
    time_format = "%b %d" if history.step_seconds >= DAY else "%b %d, %H:%M"
    times = [start.strftime(time_format) for start in history.starts]
    marks = [
        Mark((change.at - history.starts[0]).total_seconds() / history.step_seconds, f"Revision {change.revision}")
        for change in history.changes
    ]
    steps = [step | {"rated": step["up"] + step["down"]} for step in history.steps]

    def chart(title: str, columns: dict[str, str], describe: Callable[[Figures], str]) -> Chart:
        layers = {style: [step[column] for step in steps] for style, column in columns.items()}
        return Chart(title, describe(history.total), layers, times, [describe(step) for step in steps], marks)

    return [
        chart("Calls and failures", {"": "attempts", "bad": "errors"}, _calls),
        chart("Latency", {"faint": "p95_ms", "": "p50_ms"}, _latency),
        chart("Cost", {"": "cost_usd"}, lambda step: in_dollars(step["cost_usd"], step["unpriced_requests"])),
        chart("Thumbs", {"good": "rated", "bad": "down"}, lambda step: f"{step['up']:,} up, {step['down']:,} down"),
    ]


def _calls(step: Figures) -> str:
    return f"{step['attempts']:,}, of which {step['errors']:,} failed"


def _latency(step: Figures) -> str:
    if step["p50_ms"] is None:
        return "none"
    return f"p50 {duration(step['p50_ms'])}, p95 {duration(step['p95_ms'])}"
