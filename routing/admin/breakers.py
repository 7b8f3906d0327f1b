from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse

from agents.models import AgentConfig
from routing.admin.base import ReadOnlyAdmin
from routing.breaker.rules import BreakerState, BreakerStatus
from routing.classify import router_model
from routing.models import Breaker, BreakerChange


def _guarded() -> list[str]:
    return [
        *AgentConfig.objects.values_list("name", flat=True),
        *([router_model.ROUTER] if router_model.is_on() else []),
    ]


@admin.register(Breaker)
class BreakerAdmin(ReadOnlyAdmin):
    list_display = ["agent", "status", "reason", "next_probe"]
    fields = ["agent", "status", "reason", "next_probe"]
    actions = ["force_open", "reset"]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        # An agent that has never failed has no row, but staff may still want to force it open.
        Breaker.objects.bulk_create([Breaker(agent=name) for name in _guarded()], ignore_conflicts=True)
        return super().changelist_view(request, extra_context)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Breaker]:
        return super().get_queryset(request).filter(Q(agent__in=_guarded()) | ~Q(status=BreakerStatus.CLOSED))

    def next_probe(self, breaker: Breaker) -> datetime | None:
        return datetime.fromtimestamp(breaker.until, UTC) if breaker.status == BreakerStatus.OPEN else None

    def has_operate_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("routing.change_breaker")

    @admin.action(description="Force open: send no requests until reset", permissions=["operate"])
    def force_open(self, request: HttpRequest, breakers: QuerySet[Breaker]) -> None:
        self._operate(request, breakers, Breaker.force_open)

    @admin.action(description="Reset: close, and forget recent failures", permissions=["operate"])
    def reset(self, request: HttpRequest, breakers: QuerySet[Breaker]) -> None:
        self._operate(request, breakers, Breaker.reset)

    def _operate(
        self, request: HttpRequest, breakers: QuerySet[Breaker], action: Callable[[str, str], BreakerState]
    ) -> None:
        for breaker in breakers:
            state = action(breaker.agent, request.user.get_username())
            self.message_user(request, f"{breaker.agent}: {state.reason}.")


@admin.register(BreakerChange)
class BreakerChangeAdmin(ReadOnlyAdmin):
    list_display = ["created", "agent", "status", "reason"]
    list_filter = ["agent", "status"]
