from typing import Any

from django import forms
from django.contrib import admin

from agents import plugins
from agents.base import TASK
from agents.validation import ConfigNames
from routing.admin.base import ConfigAdmin
from routing.admin.forms import NamesField, set_choices
from routing.admin.key_actions import KeyActions
from routing.models import Allowance, Key


class LimitsForm(forms.ModelForm[Any]):
    class Meta:
        field_classes = {"agents": NamesField, "tools": NamesField}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        names = ConfigNames.stored()
        set_choices(self, "agents", [*names.agents, *plugins.patterns(), TASK])
        set_choices(self, "tools", names.grants())


@admin.register(Key)
class KeyAdmin(KeyActions, ConfigAdmin):
    form = LimitsForm
    list_display = ["name", "hint", "admin", "delegate", "rate", "daily_cost", "expires", "revoked"]
    fields = [
        "name",
        "admin",
        "read_text",
        "delegate",
        "expires",
        "agents",
        "tools",
        "rate",
        "concurrency",
        "daily_cost",
    ]


@admin.register(Allowance)
class AllowanceAdmin(ConfigAdmin):
    form = LimitsForm
    list_display = ["group", "agents", "rate", "concurrency", "daily_cost"]
    fields = ["group", "agents", "rate", "concurrency", "daily_cost"]
