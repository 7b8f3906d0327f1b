from django.contrib import admin

from agents.admin_base import ReadOnlyAdmin, pretty
from routing.models import Decision


@admin.register(Decision)
class DecisionAdmin(ReadOnlyAdmin):
    list_display = ["created", "__str__", "caller", "intent", "agent", "stage", "confidence", "outcome", "total_ms"]
    list_filter = ["outcome", "stage", "intent", "door"]
    search_fields = ["message", "=trace_id", "=caller", "=conversation"]
    fieldsets = [
        (None, {"fields": ["created", "caller", "user", "door", "conversation", "message", "response"]}),
        ("Routing", {"fields": ["intent", "agent", "outcome", "stage", "confidence", "reason", "attempts"]}),
        ("Cost", {"fields": ["input_tokens", "output_tokens", "cost"]}),
        ("Timings", {"fields": ["route_ms", "first_text_ms", "total_ms", "trace_id", "timeline"]}),
    ]

    @admin.display(description="candidates and attempts")
    def attempts(self, decision: Decision) -> str:
        return pretty(decision.parts)

    def timeline(self, decision: Decision) -> str:
        return pretty(decision.steps)
