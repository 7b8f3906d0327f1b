from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from agents.support.admin import ReadOnlyAdmin
from routing.admin.base import pretty
from routing.journal.search import index
from routing.journal.search.query import MAX_QUERY_CHARS
from routing.models import Decision
from routing.models.decision import READ_TEXT
from routing.support.terms import query_terms


class LogAdmin(ReadOnlyAdmin):
    """Shows a row's text only to those who may read it."""

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        row = super().get_object(request, *args, **kwargs)
        if row and not request.user.has_perm(READ_TEXT):
            row.withhold_text()
        return row

    def get_list_display(self, request: HttpRequest) -> Any:
        if request.user.has_perm(READ_TEXT):
            return list(self.list_display)
        return [column for column in self.list_display if column != "__str__"]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """The query string can filter on any column, which would let a user find out hidden text by guessing."""
        may_read = request and request.user.has_perm(READ_TEXT)
        field = lookup.partition("__")[0]
        if not may_read and field not in self.list_filter:
            return False
        return super().lookup_allowed(lookup, value, request)


@admin.register(Decision)
class DecisionAdmin(LogAdmin):
    list_display = ["created", "__str__", "caller", "intent", "agent", "stage", "confidence", "outcome", "total_ms"]
    list_filter = ["outcome", "stage", "intent", "door"]
    search_fields = ["=trace_id", "=caller", "=conversation"]
    fieldsets = [
        (
            None,
            {"fields": ["created", "caller", "user", "door", "conversation", "message", "response", "good", "comment"]},
        ),
        ("Routing", {"fields": ["intent", "agent", "outcome", "stage", "confidence", "reason", "attempts"]}),
        ("Configuration", {"fields": ["revision"]}),
        ("Cost", {"fields": ["input_tokens", "output_tokens", "cost"]}),
        ("Timings", {"fields": ["route_ms", "first_text_ms", "total_ms", "trace_id", "timeline"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer("transcript")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        found, _ = super().get_search_results(request, queryset, search_term)
        terms = query_terms(search_term[:MAX_QUERY_CHARS])
        if terms and request.user.has_perm(READ_TEXT):
            found |= queryset.filter(pk__in=index.ids_matching(terms))
        return found, False

    @admin.display(description="candidates and attempts")
    def attempts(self, decision: Decision) -> str:
        return pretty([part.model_dump() for part in decision.parts])

    def timeline(self, decision: Decision) -> str:
        return pretty(decision.steps)
