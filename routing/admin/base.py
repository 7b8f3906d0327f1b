import json
from typing import Any

from django.forms import CheckboxInput
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from routing.access.permissions import Actor
from routing.admin.stale import RefusesStaleEdits
from routing.config.service import ConfigService


def pretty(value: Any) -> str:
    return format_html("<pre>{}</pre>", json.dumps(value, indent=2, ensure_ascii=False))


class ConfigAdmin(RefusesStaleEdits):
    """Saves and deletes through ConfigService, which alone writes configuration."""

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """One revision holds the row and what `save_related` saves. Nothing changes between the check and the save."""
        if request.method != "POST":
            return super().changeform_view(request, *args, **kwargs)
        with service_for(request).one_revision():
            return super().changeform_view(request, *args, **kwargs)

    def construct_change_message(self, request: HttpRequest, form: Any, formsets: Any, add: bool = False) -> Any:
        """Say in the row's history which way each switch went."""
        entries = super().construct_change_message(request, form, formsets, add)
        if form.changed_data and not add:
            labels = entries[0]["changed"]["fields"]
            for index, name in enumerate(form.changed_data):
                if isinstance(form.fields[name].widget, CheckboxInput):
                    labels[index] += " to on" if form.cleaned_data[name] else " to off"
        return entries

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        service_for(request).save(obj)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        service_for(request).delete(obj)

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        service_for(request).delete(*queryset)


def service_for(request: HttpRequest) -> ConfigService:
    return ConfigService(Actor.of_user(request.user))
