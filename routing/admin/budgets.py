"""Beside a budget: what has been spent of it, and what it cannot count."""

from datetime import UTC, date, datetime, time
from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from routing.access.budgets import today
from routing.config.budget_warnings import warning_for
from routing.models import Key, Spend
from routing.models.access import AccessLimits
from routing.spend import report
from routing.support.amounts import in_dollars


class ShowsSpending:
    @admin.display(description="spent")
    def spent(self, limits: Any) -> str:
        if not limits.pk:
            return "Nothing yet."
        by = "key" if isinstance(limits, Key) else "group"
        day = today()
        figures = [_spent_since(limits, first_day) for first_day in (day, day.replace(day=1))]
        link = reverse("spend", query={"by": by})
        shown = format_html('{} today, and {} this month. <a href="{}">See the spending</a>', *figures, link)
        warning = warning_for(limits)
        return format_html('{}<p class="budget-warning">{}</p>', shown, warning) if warning else shown


def _spent_since(limits: Any, first_day: date) -> str:
    lines = report.charges(datetime.combine(first_day, time(), UTC)).filter(unpriced_requests__gt=0)
    if isinstance(limits, Key):
        account = f"key:{limits.pk}"
        unpriced = lines.filter(owner__startswith=f"{account}:").exists()
    else:
        account = f"group:{limits.group_id}"
        unpriced = limits.group.name in report.breakdown(lines, "group")
    return in_dollars(Spend.since(account, first_day), unpriced)


def warn_of_unpriced(request: HttpRequest, limits: AccessLimits) -> None:
    warning = warning_for(limits)
    if warning:
        messages.warning(request, warning)
