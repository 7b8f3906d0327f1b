from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from routing.models import Key


@admin.register(Key)
class KeyAdmin(admin.ModelAdmin[Key]):
    """Keys are made with `agenthub keys create`, which shows the secret once and stores it nowhere."""

    list_display = ["name", "hint", "rate", "created", "revoked"]
    readonly_fields = ["name", "hint", "created", "revoked"]
    actions = ["revoke"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    @admin.action(description="Revoke the selected keys", permissions=["change"])
    def revoke(self, request: HttpRequest, keys: QuerySet[Key, Any]) -> None:
        count = keys.filter(revoked=None).update(revoked=timezone.now())
        self.message_user(request, f"Revoked {count} key(s).")
