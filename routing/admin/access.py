from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from agents import plugins
from agents.base import TASK
from agents.validation import ConfigNames
from routing.admin.base import ConfigAdmin, service_for
from routing.admin.forms import NamesField, set_choices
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
class KeyAdmin(ConfigAdmin):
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
    actions = ["rotate", "revoke"]

    def save_model(self, request: HttpRequest, obj: Key, form: Any, change: bool) -> None:
        if change:
            service_for(request).save(obj)
        else:
            request.META["hub.issued"] = [(obj.name, service_for(request).issue_key(obj))]

    def response_add(self, request: HttpRequest, obj: Key, post_url_continue: str | None = None) -> HttpResponse:
        return self._show_secrets(request, request.META["hub.issued"])

    @admin.action(description="Rotate: replace the secret", permissions=["change"])
    def rotate(self, request: HttpRequest, keys: QuerySet[Key]) -> HttpResponse:
        issued = []
        for key in keys.filter(revoked=None):
            secret = service_for(request).issue_key(key)
            issued.append((key.name, secret))
        return self._show_secrets(request, issued)

    @admin.action(description="Revoke", permissions=["change"])
    def revoke(self, request: HttpRequest, keys: QuerySet[Key]) -> None:
        count = service_for(request).revoke_keys(list(keys))
        self.message_user(request, f"Revoked {count} key(s).", messages.SUCCESS)

    def _show_secrets(self, request: HttpRequest, issued: list[tuple[str, str]]) -> HttpResponse:
        """Secrets go in the response itself, because a flash message would put them in a cookie."""
        context = self.admin_site.each_context(request) | {"title": "Store this now", "issued": issued}
        return TemplateResponse(request, "admin/issued_keys.html", context)


@admin.register(Allowance)
class AllowanceAdmin(ConfigAdmin):
    form = LimitsForm
    list_display = ["group", "agents", "rate", "concurrency", "daily_cost"]
    fields = ["group", "agents", "rate", "concurrency", "daily_cost"]
