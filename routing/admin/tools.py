"""Shows policies, tools and their calls in the admin."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.db.models import Case, F, Q, QuerySet, Value, When
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from agents import client_tools
from agents.support.admin import ReadOnlyAdmin
from agents.validation import ConfigNames
from routing.access.permissions import Actor
from routing.admin.base import ConfigAdmin, pretty
from routing.admin.forms import NamesField, add_problem, set_choices, validated
from routing.admin.log import LogAdmin
from routing.config.policy_findings import review_draft
from routing.config.snapshot import Snapshot
from routing.config.store import load_config
from routing.gate.directory import describe_tools
from routing.gate.preview import preview
from routing.models import Policy, Tool, ToolCall
from routing.models.decision import READ_TEXT
from routing.models.people import WITHOUT_MEMBERS
from routing.models.states import Effect, GateVerdict
from routing.models.tools import NAME_WITHHELD
from routing.policies.approvers import check_approvers
from routing.policies.findings import Finding, Severity
from routing.policies.review import check_policy
from routing.policies.spec import EVERY_TOOL, PolicySpec


class PolicyForm(forms.ModelForm[Policy]):
    tool = forms.ChoiceField()
    approvers = NamesField(required=False, help_text=Policy._meta.get_field("approvers").help_text)

    class Meta:
        widgets = {"when": forms.Textarea({"rows": 3, "class": "vLargeTextField"})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.names = ConfigNames.stored()
        # The rule as typed, once it is whole enough to be tried, and what is doubtful about it.
        self.rule: PolicySpec | None = None
        self.warnings: list[Finding] = []
        set_choices(self, "tool", ["", EVERY_TOOL, *(tool.name for tool in self.names.tools)])
        groups = Group.objects.exclude(name__in=WITHOUT_MEMBERS).order_by("name")
        self._groups = list(groups.values_list("name", flat=True))
        set_choices(self, "approvers", self._groups)

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        if "approvers" in data and "effect" in data:
            for message in check_approvers(data["approvers"], data["effect"], self._groups):
                add_problem(self, "approvers", message)
        if spec := validated(self, PolicySpec, dict(data)):
            for field, message in check_policy(spec, self.names):
                add_problem(self, field, message)
            if not self.errors:
                self._review(spec)

    def is_valid(self) -> bool:
        """Return False when the rule is only being tried, so that the form is shown again and nothing is saved."""
        return super().is_valid() and "_preview" not in self.data

    def _review(self, spec: PolicySpec) -> None:
        self.rule = spec
        for finding in review_draft(spec):
            if finding.severity is Severity.BROKEN:
                self.add_error("when", f"This rule cannot work: {finding.message}.")
            else:
                self.warnings.append(finding)


@admin.register(Policy)
class PolicyAdmin(ConfigAdmin):
    form = PolicyForm
    list_display = ["name", "tool", "when", "effect", "decided_by"]

    def decided_by(self, policy: Policy) -> str:
        if policy.effect != Effect.APPROVE:
            return ""
        return ", ".join(policy.approvers) or "staff"

    def save_model(self, request: HttpRequest, obj: Policy, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        for finding in form.warnings:
            self.message_user(request, f"Check the policy {obj.name}: {finding.message}.", messages.WARNING)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        form = context["adminform"].form
        rule, context["findings"] = form.rule, form.warnings
        if not form.is_bound and form.instance.pk:
            stored = next(each for each in load_config().policies if each.name == form.instance.name)
            context["findings"] = review_draft(stored)
            rule = None if any(check_policy(stored, form.names)) else stored
        if rule:
            context["preview"] = preview(rule, form.names.tools, Actor.of_user(request.user))
        return super().render_change_form(request, context, *args, **kwargs)


@admin.register(ToolCall)
class ToolCallAdmin(LogAdmin):
    list_display = ["created", "tool_name", "agent", "caller", "user", "verdict", "policy", "status", "ms"]
    list_filter = ["verdict", "status"]
    search_fields = ["=shown_tool", "=agent", "=caller", "=user", "=trace_id"]
    fieldsets = [
        (None, {"fields": ["created", "tool", "arguments", "agent", "caller", "user", "decision", "trace_id"]}),
        ("What happened", {"fields": ["verdict", "policy", "status", "returned", "error", "detail", "ms"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ToolCall]:
        """Add the name to list, sort and search by. One that is no tool's is text, which a model or a client wrote."""
        shown: F | Case = F("tool")
        if not request.user.has_perm(READ_TEXT):
            is_text = Q(verdict=GateVerdict.UNKNOWN_TOOL) | Q(tool__startswith=client_tools.PREFIX)
            shown = Case(When(is_text, then=Value("")), default="tool")
        calls: QuerySet[ToolCall] = super().get_queryset(request).annotate(shown_tool=shown)
        return calls

    @admin.display(description="tool", ordering="shown_tool")
    def tool_name(self, call: Any) -> str:
        return str(call.shown_tool or NAME_WITHHELD)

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
