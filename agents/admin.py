from typing import Any, ClassVar

from django.contrib import admin
from django.http import HttpRequest

from agents.base import FALLBACK
from agents.forms import AgentForm, ProviderForm
from agents.kinds import KINDS
from agents.models import AgentConfig, Provider


@admin.register(Provider)
class ProviderAdmin(admin.ModelAdmin[Provider]):
    form = ProviderForm
    list_display = ["name", "base_url", "api_key"]


@admin.register(AgentConfig)
class AgentAdmin(admin.ModelAdmin[AgentConfig]):
    form = AgentForm
    list_display = ["name", "kind", "description", "example_count", "stand_in", "routed", "enabled"]
    list_filter = ["kind", "enabled"]
    list_select_related = ["stand_in"]
    search_fields = ["name", "description"]
    fieldsets: ClassVar[Any] = [
        (None, {"fields": ["name", "kind", "description", "enabled"]}),
        *[(kind.label, {"fields": kind.fields, "classes": ["kind", f"kind-{name}"]}) for name, kind in KINDS.items()],
        ("Routing", {"fields": ["routed", "examples", "keywords", "position"]}),
        ("When it fails", {"fields": ["stand_in", "timeout", "breaker_failures", "breaker_open_seconds"]}),
    ]

    class Media:
        js = ["agents/kind-fields.js"]

    @admin.display(description="examples")
    def example_count(self, agent: AgentConfig) -> int:
        return len(agent.examples)

    def get_readonly_fields(self, request: HttpRequest, obj: AgentConfig | None = None) -> list[str]:
        """Keys, breakers and the log go by the name."""
        return ["name"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: AgentConfig | None = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.name == FALLBACK)
