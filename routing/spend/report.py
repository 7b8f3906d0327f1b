"""Breaks the ledger down by agent, key, person or group, and through time."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from django.db.models import F, QuerySet, Sum
from django.db.models.functions import Trunc

from routing.models import Charge

Dimension = Literal["agent", "key", "user", "group"]
Step = Literal["hour", "day", "month"]

_LONGEST = {"hour": timedelta(hours=1), "day": timedelta(days=1), "month": timedelta(days=31)}


@dataclass
class SpendTotal:
    cost_usd: float = 0
    tokens: int = 0
    unpriced_requests: int = 0
    cached_tokens: int = 0
    # None if it was worked out for none of the lines.
    cache_saving_usd: float | None = None

    def add(self, sums: dict[str, Any]) -> "SpendTotal":
        self.cost_usd = round(self.cost_usd + (sums["sum_cost"] or 0), 9)
        self.tokens += sums["sum_tokens"] or 0
        self.unpriced_requests += sums["sum_unpriced"] or 0
        self.cached_tokens += sums["sum_cached"] or 0
        if sums["sum_saving"] is not None:
            self.cache_saving_usd = round((self.cache_saving_usd or 0) + sums["sum_saving"], 9)
        return self


def charges(since: datetime | None = None, until: datetime | None = None) -> QuerySet[Charge]:
    found = Charge.objects.all()
    if since:
        found = found.filter(created__gte=since)
    if until:
        found = found.filter(created__lt=until)
    return found


def total(lines: QuerySet[Charge]) -> SpendTotal:
    return SpendTotal().add(lines.aggregate(**_sums()))


def breakdown(lines: QuerySet[Charge], by: Dimension) -> dict[str, SpendTotal]:
    """The dearest first. What had no key, person or group is under "". Someone in two groups counts in both."""
    column = "groups" if by == "group" else by
    amounts: dict[str, SpendTotal] = defaultdict(SpendTotal)
    for row in lines.values(column).annotate(**_sums(by_agent=by == "agent")):
        names = (row[column] or [""]) if by == "group" else [row[column]]
        for name in names:
            amounts[name].add(row)
    return dict(sorted(amounts.items(), key=lambda item: (-item[1].cost_usd, -item[1].tokens, item[0])))


def through_time(lines: QuerySet[Charge], since: datetime, until: datetime) -> tuple[Step, dict[datetime, SpendTotal]]:
    """Return a step that suits the period, and each step's total by its start. Empty steps are included."""
    step = _step_for(until - since)
    amounts = {}
    start = _start_of(since, step)
    while start < until:
        amounts[start] = SpendTotal()
        start = _start_of(start + _LONGEST[step], step)
    for row in lines.values(start=Trunc("created", step)).annotate(**_sums()):
        amounts.setdefault(row["start"], SpendTotal()).add(row)
    return step, amounts


def _sums(*, by_agent: bool = False) -> dict[str, Sum]:
    return {
        "sum_cost": Sum("cost"),
        "sum_tokens": Sum(F("input_tokens") + F("output_tokens")),
        "sum_unpriced": Sum("unpriced_requests" if by_agent else "callers_unpriced_requests"),
        "sum_cached": Sum("cached_tokens"),
        "sum_saving": Sum("cache_saving"),
    }


def _step_for(length: timedelta) -> Step:
    if length <= timedelta(days=3):
        return "hour"
    return "day" if length <= timedelta(days=186) else "month"


def _start_of(moment: datetime, step: Step) -> datetime:
    start = moment.replace(minute=0, second=0, microsecond=0)
    if step != "hour":
        start = start.replace(hour=0)
    return start.replace(day=1) if step == "month" else start
