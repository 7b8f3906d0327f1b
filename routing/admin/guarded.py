"""Tries each change to access in a transaction, and keeps it only if it is safe or has been confirmed."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.contrib.messages.storage import default_storage
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from agents.models import ConfigToken
from routing.access.shifts import describe_losses
from routing.access.twins import active_users
from routing.access.widening import Widening, census, widenings
from routing.config import revisions

CONFIRMATION = "_widen"
LOCKED_OUT = "Nothing was changed: this would leave the hub with no active admin. Make someone else a superuser first."


class GuardedAdmin(admin.ModelAdmin[Any]):
    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.guard(request, partial(super().changeform_view, request, *args, **kwargs))

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.guard(request, partial(super().delete_view, request, *args, **kwargs))

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.guard(request, partial(super().changelist_view, request, *args, **kwargs))

    def guard(self, request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
        if request.method != "POST":
            return view()
        with transaction.atomic():
            list(ConfigToken.objects.select_for_update())  # other changes wait, so that none is taken for this one
            before, old_names, had_admin = census(), revisions.names(), _has_admin()
            response = view()
            locks_out = had_admin and not _has_admin()
            after = census()
            widened = widenings(before, after, revisions.renamed_since(old_names).get("agents", {}))
            is_confirmed = not widened or request.POST.get(CONFIRMATION) == _digest(widened)
            if is_confirmed and not locks_out:
                for line in describe_losses(before, after):
                    messages.warning(request, line)
                return response
            transaction.set_rollback(True)
        # A new store, without the view's word that it has saved.
        request._messages = default_storage(request)  # type: ignore[attr-defined]
        if locks_out:
            messages.error(request, LOCKED_OUT)
            return redirect(request.get_full_path())
        return self._ask_to_widen(request, widened)

    def _ask_to_widen(self, request: HttpRequest, widened: list[Widening]) -> HttpResponse:
        sent = [(name, value) for name, values in request.POST.lists() for value in values]
        context = self.admin_site.each_context(request) | {
            "title": "This would widen access",
            "opts": self.opts,
            "widened": widened,
            "fields": [(name, value) for name, value in sent if name not in (CONFIRMATION, "csrfmiddlewaretoken")],
            "digest": _digest(widened),
        }
        return TemplateResponse(request, "admin/widening.html", context)


def _has_admin() -> bool:
    return active_users().filter(is_staff=True, is_superuser=True).exists()


def _digest(widened: list[Widening]) -> str:
    """A confirmation holds only for the list that was shown."""
    return hashlib.sha256(repr(widened).encode()).hexdigest()
