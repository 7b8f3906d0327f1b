from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse

from agents.models import AgentConfig
from agents.support.admin import ReadOnlyAdmin
from routing.access.permissions import CHANGE_BREAKERS
from routing.admin.base import service_for
from routing.breaker.rules import BreakerState
from routing.classify import router_model
from routing.models import Breaker, BreakerChange
from routing.models.states import BreakerStatus


def _names_with_breakers() -> list[str]:
    return router_model.with_router(AgentConfig.objects.values_list("name", flat=True))


@admin.register(Breaker)
class BreakerAdmin(ReadOnlyAdmin):
    list_display = ["agent", "status", "reason", "next_probe"]
    fields = ["agent", "status", "reason", "next_probe"]
    actions = ["force_open", "reset"]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        # An agent that has never failed has no row, but staff may still want to force it open.
        Breaker.objects.bulk_create([Breaker(agent=name) for name in _names_with_breakers()], ignore_conflicts=True)
        return super().changelist_view(request, extra_context)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Breaker]:
        return (
            super().get_queryset(request).filter(Q(agent__in=_names_with_breakers()) | ~Q(status=BreakerStatus.CLOSED))
        )

    def next_probe(self, breaker: Breaker) -> datetime | None:
        if breaker.status != BreakerStatus.OPEN:
            return None
        return datetime.fromtimestamp(breaker.until, UTC)

    def has_operate_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(CHANGE_BREAKERS)

    @admin.action(description="Force open: send no requests until reset", permissions=["operate"])
    def force_open(self, request: HttpRequest, breakers: QuerySet[Breaker]) -> None:
        self._operate(request, breakers, service_for(request).force_open)

    @admin.action(description="Reset: close, and forget recent failures", permissions=["operate"])
    def reset(self, request: HttpRequest, breakers: QuerySet[Breaker]) -> None:
        self._operate(request, breakers, service_for(request).reset_breaker)

    def _operate(
        self, request: HttpRequest, breakers: QuerySet[Breaker], action: Callable[[str], BreakerState]
    ) -> None:
        for breaker in breakers:
            state = action(breaker.agent)
            self.message_user(request, f"{breaker.agent}: {state.reason}.")


@admin.register(BreakerChange)
class BreakerChangeAdmin(ReadOnlyAdmin):
    list_display = ["created", "agent", "status", "reason"]
    list_filter = ["agent", "status"]
