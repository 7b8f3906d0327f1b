import json
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html

from routing.access.permissions import Actor
from routing.config.service import ConfigService


def pretty(value: Any) -> str:
    return format_html("<pre>{}</pre>", json.dumps(value, indent=2, ensure_ascii=False))


class ConfigAdmin(admin.ModelAdmin[Any]):
    """Saves and deletes through ConfigService, which alone writes configuration."""

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        service_for(request).save(obj)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        service_for(request).delete(obj)

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        service_for(request).delete(*queryset)


def service_for(request: HttpRequest) -> ConfigService:
    return ConfigService(Actor.of_user(request.user))
