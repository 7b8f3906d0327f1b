"""Django's admin, with its sections in the order that an operator needs them."""

from typing import Any

from django.contrib import admin
from django.contrib.admin import apps
from django.http import HttpRequest

# By app. Any other goes after these, and before the demo.
_PLACES = {"agents": 0, "routing": 1, "auth": 2, "starter": 4}
_ANY_OTHER = 3


class HubAdminSite(admin.AdminSite):
    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        sections = super().get_app_list(request, app_label)
        return sorted(sections, key=lambda section: _PLACES.get(section["app_label"], _ANY_OTHER))


class HubAdminConfig(apps.AdminConfig):
    default_site = "hubsite.admin_site.HubAdminSite"
