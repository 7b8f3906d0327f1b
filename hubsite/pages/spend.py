"""What was spent in a period, by group, person, key or agent, and how much of each budget."""

from dataclasses import astuple, fields
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.db.models import Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from hubsite.auth.staff import staff_only
from hubsite.pages import spreadsheets
from hubsite.pages.charts import Chart
from hubsite.pages.period_form import PeriodForm
from routing.access.budgets import today
from routing.models import Charge
from routing.spend import budgets, report
from routing.support.amounts import budget_in_dollars, in_dollars

SHOWN_ROWS = 200
DIMENSIONS = {"agent": "Agent", "group": "Group", "user": "Person", "key": "Key"}
_TIME_FORMATS = {"hour": "%b %d, %H:%M", "day": "%b %d", "month": "%b %Y"}


class SpendForm(PeriodForm):
    by = forms.ChoiceField(choices=DIMENSIONS, required=False)

    field_order = ["by", "since", "until"]

    def __init__(self, data: Any) -> None:
        """With no period in the address, it is this month."""
        data = data.dict()
        if "since" not in data and "until" not in data:
            data["since"] = today().replace(day=1).isoformat()
        super().__init__(data)
        for name in ("since", "until"):
            self.fields[name].widget.input_type = "date"


@staff_only
def page(request: HttpRequest) -> HttpResponse:
    form = SpendForm(request.GET)
    if not form.is_valid():
        return render(request, "hub/spend.html", {"form": form})
    by: report.Dimension = form.cleaned_data["by"] or "agent"
    since, until = form.cleaned_data["since"], form.cleaned_data["until"]
    lines = report.charges(since, until)
    amounts = report.breakdown(lines, by)
    if request.GET.get("format") == "csv":
        return _as_csv(amounts, by)
    total = report.total(lines)
    context = {
        "form": form,
        "by": by,
        "heading": DIMENSIONS[by],
        "total": total,
        "shows_cache": total.cached_tokens or total.cache_saving_usd is not None,
        "saving_is_partial": lines.filter(cached_tokens__gt=0, cache_saving=None).exists(),
        "amounts": list(amounts.items())[:SHOWN_ROWS],
        "left_out": max(len(amounts) - SHOWN_ROWS, 0),
        "charts": _charts(lines, since, until) if amounts else [],
        "budgets": [
            (DIMENSIONS[use.budget.kind], use, budget_in_dollars(use.budget.limit)) for use in budgets.all_in_use()
        ],
    }
    return render(request, "hub/spend.html", context)


def _as_csv(amounts: dict[str, report.SpendTotal], by: report.Dimension) -> HttpResponse:
    columns = [field.name for field in fields(report.SpendTotal)]
    rows = [(name, *astuple(each)) for name, each in amounts.items()]
    text = spreadsheets.heading(["name", *columns]) + spreadsheets.lines(rows)
    return HttpResponse(text, headers=spreadsheets.as_download(f"spend-by-{by}.csv"))


def _charts(lines: QuerySet[Charge], since: datetime | None, until: datetime | None) -> list[Chart]:
    end = timezone.now() + timedelta(seconds=1)
    start = since or lines.aggregate(first=Min("created"))["first"]
    step, steps = report.through_time(lines, start, min(until or end, end))
    times = [moment.strftime(_TIME_FORMATS[step]) for moment in steps]
    amounts = list(steps.values())
    costs = [each.cost_usd for each in amounts]
    tokens = [each.tokens for each in amounts]
    cost_figures = [in_dollars(each.cost_usd, each.unpriced_requests) for each in amounts]
    peak = f"peak {in_dollars(max(costs))}" if any(costs) else in_dollars(0, report.total(lines).unpriced_requests)
    return [
        Chart(f"Cost by {step}", peak, {"": costs}, times, cost_figures),
        Chart(f"Tokens by {step}", f"peak {max(tokens):,}", {"": tokens}, times, [f"{each:,}" for each in tokens]),
    ]
