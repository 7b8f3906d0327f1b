import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, ClassVar, cast

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from agents.base import FALLBACK
from agents.config.apis import api_of
from agents.errors import Fault
from agents.kinds.registry import KINDS
from agents.models import AgentConfig, ConfigToken, McpServer, Provider
from agents.runtime import health
from agents.runtime.registered import RegisteredAgent, register_agents, registry_of
from agents.runtime.trials import TrialFinding, run_trial
from agents.support import resources
from agents.support.admin import ReadOnlyAdmin
from agents.tools.catalogue import stored_catalogue
from agents.tools.registry import is_granted
from routing.admin.base import ConfigAdmin, service_for
from routing.admin.forms import AgentForm, ProviderForm, shown_lines
from routing.config.colleague_warnings import colleague_warnings
from routing.config.dependants import describe_dependants
from routing.config.store import load_config
from routing.learning.lessons import merged_examples
from routing.models.conditions import Condition, conditions
from routing.models.decision import READ_TEXT

_RENAMING = "Keys, allowances, policies and conversations follow a new name. Programs that call it by name do not."


def set_enabled(request: HttpRequest, names: Sequence[str], *, enabled: bool) -> int:
    """Enable or disable the agents, and add an entry to the admin history of each that changed."""
    changed = service_for(request).set_enabled(names, enabled=enabled)
    for agent in changed:
        admin.site.get_model_admin(AgentConfig).log_change(request, agent, "Enabled." if enabled else "Disabled.")
    return len(changed)


def _conditions_for(request: HttpRequest) -> dict[str, Condition]:
    return conditions(with_text=request.user.has_perm(READ_TEXT))


def _report_trial(request: HttpRequest, name: str, finding: TrialFinding) -> None:
    """Call an agent working only if it answered, and nothing else is known against it."""
    condition = _conditions_for(request)[name]
    if finding.fault:
        messages.error(request, f"Saved, but {name} is not working: {finding.text}")
    elif not condition.is_up:
        problem = f"is {condition.state}" if condition.gets_traffic else "gets no traffic"
        messages.warning(request, f"Saved, but {name} {problem}: {condition.cause}. In the test, {finding.text}.")
    elif finding.answered:
        messages.success(request, f"Saved, and {name} is working: {finding.text}.")
    else:
        messages.info(request, f"Saved. As for {name}, {finding.text}.")
    if finding.warning:
        messages.warning(request, finding.warning)


def _dependants_of(agents: Iterable[AgentConfig]) -> dict[str, Any]:
    return {"dependants": {agent.name: describe_dependants(agent.name) for agent in agents}}


def _fields_of_all_kinds() -> list[str]:
    fields = []
    for kind in KINDS.values():
        for field in kind.fields:
            if field not in fields:
                fields.append(field)
    return fields


@admin.register(Provider)
class ProviderAdmin(ConfigAdmin):
    form = ProviderForm
    list_display = ["name", "base_url", "api_in_use", "api_key"]

    @admin.display(description="API")
    def api_in_use(self, provider: Provider) -> str:
        spec = provider.spec()
        return api_of(spec.base_url, spec.api)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, lacking, protected = super().get_deleted_objects(objs, request)
        candidates = [f"The candidate of the agent {agent}" for each in objs for agent in each.candidates_using()]
        return deleted, counts, lacking, [*protected, *candidates]


@admin.register(McpServer)
class McpServerAdmin(ReadOnlyAdmin):
    list_display = ["name", "address", "tool_count", "trouble"]
    fields = ["name", "address", "auth", "issuer", "timeout", "trouble", "listing"]

    def address(self, server: McpServer) -> str:
        return server.url or shlex.join(server.command)

    @admin.display(description="tools")
    def tool_count(self, server: McpServer) -> int:
        return len(server.listing)


@admin.register(AgentConfig)
class AgentAdmin(ConfigAdmin):
    form = AgentForm
    list_display = ["name", "kind", "pattern", "example_count", "stand_in", "state", "enabled"]
    list_select_related = ["stand_in"]
    search_fields = ["name", "description"]
    fieldsets: ClassVar[Any] = [
        (None, {"fields": ["name", "kind", "description", "enabled", "log_text", "private"]}),
        ("What answers", {"fields": _fields_of_all_kinds()}),
        ("Price", {"fields": ["price_input", "price_output", "price_cached_input", "price_cache_write"]}),
        ("Routing", {"fields": ["routed", "side_effects", "examples", "keywords", "pattern", "position"]}),
        ("When it fails", {"fields": ["stand_in", "timeout", "breaker_failures", "breaker_open_seconds"]}),
    ]

    actions = ["enable", "disable"]

    class Media:
        js = ["hub/kind-fields.js"]

    @admin.action(description="Enable the selected agents", permissions=["change"])
    def enable(self, request: HttpRequest, agents: QuerySet[AgentConfig]) -> None:
        count = set_enabled(request, [agent.name for agent in agents], enabled=True)
        self.message_user(request, f"Enabled {count} agent(s).")

    @admin.action(description="Disable the selected agents", permissions=["change"])
    def disable(self, request: HttpRequest, agents: QuerySet[AgentConfig]) -> None:
        count = set_enabled(request, [agent.name for agent in agents], enabled=False)
        self.message_user(request, f"Disabled {count} agent(s). Fallback stays on.")

    def save_model(self, request: HttpRequest, obj: AgentConfig, form: Any, change: bool) -> None:
        """Examples that others have added or removed since the form was opened stay so."""
        shown = shown_lines(form, "examples")
        with ConfigToken.change():
            if change and shown is not None:
                current = AgentConfig.objects.get(pk=obj.pk).examples
                obj.examples = merged_examples(shown, obj.examples, current)
            super().save_model(request, obj, form, change)
        for warning in colleague_warnings(load_config().agents):
            if obj.name in (warning.agent, warning.colleague):
                self.message_user(request, str(warning), messages.WARNING)

    def response_add(
        self, request: HttpRequest, obj: AgentConfig, post_url_continue: str | None = None
    ) -> HttpResponse:
        if "_test" in request.POST:
            return self._test_after_save(request, obj)
        return super().response_add(request, obj, post_url_continue)

    def response_change(self, request: HttpRequest, obj: AgentConfig) -> HttpResponse:
        if "_test" in request.POST:
            return self._test_after_save(request, obj)
        return super().response_change(request, obj)

    def _test_after_save(self, request: HttpRequest, agent: AgentConfig) -> HttpResponse:
        def test() -> None:
            spec = agent.spec()
            providers = {}
            if agent.provider:
                providers[agent.provider.name] = agent.provider.spec()
            tools = [tool for tool in stored_catalogue() if is_granted(tool.name, spec.tools)]
            finding = resources.run(run_trial(KINDS[spec.kind].try_out(spec, providers, tools)))
            if finding.fault is not Fault.CRASH:  # a check does not start it, and would hide that it cannot
                health.check_now(register_agents([spec], providers)[:1])
            health.note_trial(agent.name, finding)
            _report_trial(request, agent.name, finding)

        transaction.on_commit(test)  # a slow server must not hold the database's lock
        return redirect("admin:agents_agentconfig_change", agent.pk)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        found = _conditions_for(request)
        for agent in changelist.result_list:
            agent.condition = found[agent.name]
        return changelist

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if context["original"]:
            context["condition"] = _conditions_for(request)[context["original"].name]
        return super().render_change_form(request, context, *args, **kwargs)

    def state(self, agent: Any) -> str:
        words: str = agent.condition.state.replace("_", " ")
        return f"{words}: {agent.condition.cause}" if agent.enabled and agent.condition.cause else words

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        specs = [agent.spec() for agent in AgentConfig.objects.select_related("provider", "stand_in")]
        registry = registry_of(register_agents(specs, {}))
        resolved = None
        with suppress(ValueError):
            resolved = cast(RegisteredAgent, registry.resolve(request.GET.get("q", "").strip())).name
        patterns = [(pattern, cast(RegisteredAgent, registered).name) for pattern, registered in registry]
        context = {**(extra_context or {}), "patterns": patterns, "resolved": resolved}
        return super().changelist_view(request, context)

    def get_form(
        self, request: HttpRequest, obj: AgentConfig | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if obj and "name" in form.base_fields:
            form.base_fields["name"].help_text = _RENAMING
        examples = form.base_fields.get("examples")
        if obj and examples:
            examples.show_hidden_initial = True
            link = reverse("review-examples", args=[obj.name])
            examples.help_text = format_html(
                '{} Saving here goes live at once; <a href="{}">edit with a replay</a> to see the effect first.',
                examples.help_text,
                link,
            )
        return form

    @admin.display(description="examples")
    def example_count(self, agent: AgentConfig) -> int:
        return len(agent.examples)

    def get_readonly_fields(self, request: HttpRequest, obj: AgentConfig | None = None) -> list[str]:
        return ["name"] if obj and obj.name == FALLBACK else []

    def render_delete_form(self, request: HttpRequest, context: dict[str, Any]) -> Any:
        return super().render_delete_form(request, context | _dependants_of([context["object"]]))

    def response_action(self, request: HttpRequest, queryset: QuerySet[AgentConfig]) -> Any:
        response = super().response_action(request, queryset)
        context = getattr(response, "context_data", {})
        if "deletable_objects" in context:
            context.update(_dependants_of(context["queryset"]))
        return response

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, lacking, protected = super().get_deleted_objects(objs, request)
        if any(agent.name == FALLBACK for agent in objs):
            return deleted, counts, set(), ["The fallback agent, which cannot be removed. Leave it unselected."]
        return deleted, counts, lacking, protected

    def has_delete_permission(self, request: HttpRequest, obj: AgentConfig | None = None) -> bool:
        if obj and obj.name == FALLBACK:
            return False
        return super().has_delete_permission(request, obj)
