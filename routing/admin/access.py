from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from agents.validation import ConfigNames
from routing.admin.base import ConfigAdmin, service_for
from routing.admin.forms import NamesField, set_choices
from routing.admin.guarded import GuardedAdmin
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
        if data.get("all_agents") and data.get("agents") and not self.initial["all_agents"]:
            self.add_error("all_agents", "Choose all agents or tick some, not both.")


class LimitsAdmin(GuardedAdmin, ConfigAdmin):
    form = LimitsForm

    @admin.display(description="agents")
    def allowed_agents(self, limits: AccessLimits) -> str:
        return limits.agents_in_words

    @admin.display(description="tools")
    def allowed_tools(self, limits: AccessLimits) -> str:
        return ", ".join(limits.tools) or "none"


@admin.register(Key)
class KeyAdmin(LimitsAdmin):
    list_display = ["name", "hint", "state", "allowed_agents", "admin", "delegate", "rate", "daily_cost", "expires"]
    fields = [
        "name",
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
class AllowanceAdmin(LimitsAdmin):
    list_display = ["group", "allowed_agents", "allowed_tools", "rate", "concurrency", "daily_cost"]
    list_select_related = ["group"]
    fields = ["group", "all_agents", "agents", "tools", "rate", "concurrency", "daily_cost"]
