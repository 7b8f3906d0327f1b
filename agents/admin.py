import shlex
from contextlib import suppress
from typing import Any, ClassVar, cast

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html

from agents.admin_base import ReadOnlyAdmin
from agents.base import FALLBACK
from agents.forms import AgentForm, ProviderForm
from agents.kinds import KINDS
from agents.members import Member, members_of, registry_of
from agents.models import AgentConfig, Health, McpServer, Provider


@admin.register(Provider)
class ProviderAdmin(admin.ModelAdmin[Provider]):
    form = ProviderForm
    list_display = ["name", "base_url", "api_key"]


@admin.register(McpServer)
class McpServerAdmin(ReadOnlyAdmin):
    list_display = ["name", "address", "tool_count", "trouble"]
    fields = ["name", "address", "timeout", "trouble", "listing"]

    def address(self, server: McpServer) -> str:
        return server.url or shlex.join(server.command)

    @admin.display(description="tools")
    def tool_count(self, server: McpServer) -> int:
        return len(server.listing)


@admin.register(AgentConfig)
class AgentAdmin(admin.ModelAdmin[AgentConfig]):
    form = AgentForm
    list_display = ["name", "kind", "pattern", "description", "example_count", "stand_in", "health", "enabled"]
    list_filter = ["kind", "enabled"]
    list_select_related = ["stand_in"]
    search_fields = ["name", "description"]
    fieldsets: ClassVar[Any] = [
        (None, {"fields": ["name", "kind", "description", "enabled"]}),
        ("What answers", {"fields": list(dict.fromkeys(field for kind in KINDS.values() for field in kind.fields))}),
        ("Routing", {"fields": ["routed", "side_effects", "examples", "keywords", "pattern", "position"]}),
        ("When it fails", {"fields": ["stand_in", "timeout", "breaker_failures", "breaker_open_seconds"]}),
    ]

    class Media:
        js = ["agents/kind-fields.js"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AgentConfig]:
        checked = Health.objects.filter(agent=OuterRef("name"))
        return super().get_queryset(request).annotate(health=Subquery(checked.values("status")))

    def health(self, agent: Any) -> Any:
        return agent.health

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        specs = [agent.spec() for agent in AgentConfig.objects.select_related("provider", "stand_in")]
        registry, resolved = registry_of(members_of(specs, {})), None
        with suppress(ValueError):
            resolved = cast(Member, registry.resolve(request.GET.get("q", "").strip())).name
        patterns = [(pattern, cast(Member, member).name) for pattern, member in registry]
        return super().changelist_view(request, {"patterns": patterns, "resolved": resolved})

    def get_form(
        self, request: HttpRequest, obj: AgentConfig | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if obj and (examples := form.base_fields.get("examples")):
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
        """Keys, breakers and the log go by the name."""
        return ["name"] if obj else []

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, lacking, protected = super().get_deleted_objects(objs, request)
        if any(agent.name == FALLBACK for agent in objs):
            return deleted, counts, set(), ["The fallback agent, which cannot be removed. Leave it unselected."]
        return deleted, counts, lacking, protected

    def has_delete_permission(self, request: HttpRequest, obj: AgentConfig | None = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.name == FALLBACK)
