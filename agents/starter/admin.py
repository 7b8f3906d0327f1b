from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from agents.starter import demo
from agents.starter.models import Device, Email, Order, Refund, Thermostat, Timer
from agents.support.admin import ReadOnlyAdmin


class DemoAdmin(ReadOnlyAdmin):
    """Read-only, so that what it shows is what the tools did."""

    actions = ["reset_demo"]

    @admin.action(description="Reset the whole demo shop and house", permissions=["reset"])
    def reset_demo(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        demo.reset()
        self.message_user(request, "The demo shop and house are back as they started.")

    def has_reset_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("starter.change_order")


admin.site.register(Order, DemoAdmin, list_display=["id", "item", "status", "paid", "refunded", "email"])
admin.site.register(Refund, DemoAdmin, list_display=["order", "amount", "created"])
admin.site.register(Email, DemoAdmin, list_display=["subject", "to", "created"])
admin.site.register(Device, DemoAdmin, list_display=["name", "on", "brightness"])
admin.site.register(Thermostat, DemoAdmin, list_display=["celsius"])
admin.site.register(Timer, DemoAdmin, list_display=["label", "seconds", "ends"])
