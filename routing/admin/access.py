from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from agents.validation import ConfigNames
from routing.admin.base import ConfigAdmin
from routing.admin.budgets import ShowsSpending, warn_of_unpriced
from routing.admin.forms import NamesField, set_choices
from routing.admin.guarded import GuardedAdmin
from routing.admin.key_actions import KeyActions
from routing.config import renaming
from routing.errors import Conflict
from routing.models import Allowance, Key
from routing.models.access import AccessLimits, grantable_agents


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


class KeyForm(LimitsForm):
    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.instance.pk and name != self.instance.name:
            try:
                renaming.check_key_rename(self.instance.name, name)
            except Conflict as conflict:
                raise forms.ValidationError(str(conflict)) from None
        return name


@admin.register(Key)
class KeyAdmin(KeyActions, LimitsAdmin):
    form = KeyForm
    list_display = [
        "name",
        "hint",
        "state",
        "allowed_agents",
        "admin",
        "delegate",
        "rate",
        "daily_cost",
        "monthly_cost",
        "expires",
    ]
    fields = [
        "name",
        "spent",
        "admin",
        "read_text",
        "delegate",
        "match_users",
        "expires",
        "all_agents",
        "agents",
        "tools",
        "rate",
        "concurrency",
        "daily_cost",
        "monthly_cost",
    ]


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
