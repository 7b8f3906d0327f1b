"""Edits the limits that keys and allowances both have: agents, tools, rates and budgets."""

from datetime import UTC, date, datetime, time
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from agents.validation import ConfigNames
from routing.access.budgets import today
from routing.admin.base import ConfigAdmin
from routing.admin.forms import NamesField, set_choices
from routing.admin.guarded import GuardedAdmin
from routing.config.budget_warnings import warning_for
from routing.models import Allowance, Key, Spend
from routing.models.access import AccessLimits, grantable_agents
from routing.spend import report
from routing.support.amounts import in_dollars


class LimitsForm(forms.ModelForm[Any]):
    all_agents = forms.BooleanField(
        label="May use",
        required=False,
        widget=forms.RadioSelect(
            choices=[(True, "All agents, those added later too"), (False, "Only the agents ticked below")]
        ),
    )

    class Meta:
        field_classes = {"agents": NamesField, "tools": NamesField}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        names = ConfigNames.stored()
        set_choices(self, "agents", grantable_agents(names.agents))
        set_choices(self, "tools", names.grants())
        self.initial["all_agents"] = self.instance.reach is None

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        if self.add_prefix("all_agents") not in self.data:
            data["all_agents"] = self.instance.reach is None
        # Ticking some where all were allowed narrows it. The other way round widens, and must be unmistakable.
        if data.get("all_agents") and data.get("agents") and not self.initial["all_agents"]:
            self.add_error("all_agents", "Choose all agents or tick some, not both.")


class ShowsSpending:
    """Shows beside a budget what has been spent of it, and what it cannot count."""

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


class LimitsAdmin(ShowsSpending, GuardedAdmin, ConfigAdmin):
    form = LimitsForm
    readonly_fields = ["spent"]

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        warn_of_unpriced(request, form.instance)

    @admin.display(description="agents")
    def allowed_agents(self, limits: AccessLimits) -> str:
        return limits.agents_in_words

    @admin.display(description="tools")
    def allowed_tools(self, limits: AccessLimits) -> str:
        return ", ".join(limits.tools) or "none"


@admin.register(Allowance)
class AllowanceAdmin(LimitsAdmin):
    list_display = [
        "group",
        "allowed_agents",
        "allowed_tools",
        "rate",
        "concurrency",
        "daily_cost",
        "team_monthly_cost",
    ]
    list_select_related = ["group"]
    fields = [
        "group",
        "all_agents",
        "agents",
        "tools",
        "rate",
        "concurrency",
        "daily_cost",
        "team_monthly_cost",
        "spent",
    ]
