from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from agents.support.admin import ReadOnlyAdmin
from agents.validation import ConfigNames
from routing.admin.approvers import ApproversForm
from routing.admin.base import ConfigAdmin, pretty
from routing.admin.forms import add_problem, set_choices, validated
from routing.admin.log import LogAdmin
from routing.config.snapshot import Snapshot
from routing.gate.directory import describe_tools
from routing.models import Policy, Tool, ToolCall
from routing.models.states import Effect
from routing.policies.spec import EVERY_TOOL, PolicySpec
from routing.policies.validation import check_policy


class PolicyForm(ApproversForm):
    tool = forms.ChoiceField()

    class Meta:
        widgets = {"when": forms.Textarea({"rows": 3, "class": "vLargeTextField"})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.names = ConfigNames.stored()
        set_choices(self, "tool", ["", EVERY_TOOL, *(tool.name for tool in self.names.tools)])

    def clean(self) -> None:
        super().clean()
        if spec := validated(self, PolicySpec, dict(self.cleaned_data)):
            for field, message in check_policy(spec, self.names):
                add_problem(self, field, message)


@admin.register(Policy)
class PolicyAdmin(ConfigAdmin):
    form = PolicyForm
    list_display = ["name", "tool", "when", "effect", "decided_by"]

    def decided_by(self, policy: Policy) -> str:
        if policy.effect != Effect.APPROVE:
            return ""
        return ", ".join(policy.approvers) or "staff"


@admin.register(ToolCall)
class ToolCallAdmin(LogAdmin):
    list_display = ["created", "tool", "agent", "caller", "user", "verdict", "policy", "status", "ms"]
    list_filter = ["verdict", "status"]
    search_fields = ["=tool", "=agent", "=caller", "=user", "=trace_id"]
    fieldsets = [
        (None, {"fields": ["created", "tool", "arguments", "agent", "caller", "user", "decision", "trace_id"]}),
        ("What happened", {"fields": ["verdict", "policy", "status", "returned", "error", "detail", "ms"]}),
    ]

    def arguments(self, call: ToolCall) -> str:
        return pretty(call.args)

    def returned(self, call: ToolCall) -> str:
        return pretty(call.result)


@admin.register(Tool)
class ToolAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[Any]:
        return [url for url in super().get_urls() if str(url.name).endswith("changelist")]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        tools = [tool | {"schema": pretty(tool["schema"])} for tool in describe_tools(Snapshot.load())]
        context = self.admin_site.each_context(request) | {"title": "Tools", "tools": tools}
        return TemplateResponse(request, "admin/tools.html", context)
