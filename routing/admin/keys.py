"""Issues, rotates, revokes and renames keys in the admin. No page here does anything again when it is reloaded."""

import hashlib
from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from routing.admin.access import LimitsAdmin, LimitsForm
from routing.admin.base import service_for
from routing.config import renaming
from routing.errors import Conflict
from routing.models import Key
from routing.spend.budgets import key_state

_LAST_ADDED = "hub.last_added_key"
_ONCE = "A secret is shown only once. If you did not store it, rotate the key."


class KeyForm(LimitsForm):
    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.instance.pk and name != self.instance.name:
            try:
                renaming.check_key_rename(self.instance.name, name)
            except Conflict as conflict:
                raise forms.ValidationError(str(conflict)) from None
        return name


@admin.register(Key)
class KeyAdmin(LimitsAdmin):
    form = KeyForm
    list_display = [
        "name",
        "hint",
        "state",
        "allowed_agents",
        "admin",
        "delegate",
        "rate",
        "daily_cost",
        "monthly_cost",
        "expires",
    ]
    fields = [
        "name",
        "spent",
        "admin",
        "read_text",
        "delegate",
        "match_users",
        "expires",
        "all_agents",
        "agents",
        "tools",
        "rate",
        "concurrency",
        "daily_cost",
        "monthly_cost",
    ]
    actions = ["rotate", "revoke"]

    def state(self, key: Key) -> str:
        return key_state(key)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        pk, submission = request.session.get(_LAST_ADDED, (None, ""))
        if request.method == "POST" and submission == _digest_of_form(request):
            key = Key.objects.filter(pk=pk).first()
            if key:
                notice = f"The key {key} was already made, and is unchanged. {_ONCE}"
                self.message_user(request, notice, messages.WARNING)
                return redirect("admin:routing_key_changelist")
        return super().add_view(request, form_url, extra_context)

    def save_model(self, request: HttpRequest, obj: Key, form: Any, change: bool) -> None:
        if change:
            super().save_model(request, obj, form, change)
            return
        request.META["hub.issued"] = [(obj.name, service_for(request).issue_key(obj))]
        request.session[_LAST_ADDED] = (obj.pk, _digest_of_form(request))

    def log_addition(self, request: HttpRequest, obj: Key, message: Any) -> Any:
        """Log nothing, because `ConfigService` records a new key, whichever door it came by."""

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        """List what `ConfigService` recorded together with the edits that the admin logged."""
        response = super().history_view(request, object_id, extra_context)
        if isinstance(response, TemplateResponse) and response.context_data:
            context = response.context_data
            edits = context["action_list"].paginator.object_list
            entries = [(edit.action_time, edit.user.get_username(), edit.get_change_message()) for edit in edits]
            entries += [(event.at, event.by, str(event)) for event in context["object"].events.all()]
            context["entries"] = sorted(entries)
        return response

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if context["original"]:
            # Read again, because a refused form has written what was typed into its instance.
            context["trouble"] = _trouble(Key.objects.get(pk=context["original"].pk))
        return super().render_change_form(request, context, *args, **kwargs)

    def response_add(self, request: HttpRequest, obj: Key, post_url_continue: str | None = None) -> HttpResponse:
        return self._show_secrets(request, request.META["hub.issued"])

    @admin.action(description="Rotate: replace the secret", permissions=["change"])
    def rotate(self, request: HttpRequest, selected: QuerySet[Key]) -> HttpResponse | None:
        keys = self._without_revoked(request, selected, "is revoked, so it was not rotated. Add a new key instead.")
        if keys and "post" not in request.POST:
            warning = "The present secret stops working at once. Whatever uses it will need the new one."
            return self._ask(request, "rotate", keys, warning)
        issued = []
        for key in keys:
            try:
                secret = service_for(request).rotate_key(key, hint=request.POST.get(f"hint-{key.pk}", ""))
            except Conflict as conflict:
                self.message_user(request, f"{conflict} {_ONCE}", messages.WARNING)
            else:
                issued.append((key.name, secret))
        return self._show_secrets(request, issued) if issued else None

    @admin.action(description="Revoke", permissions=["change"])
    def revoke(self, request: HttpRequest, selected: QuerySet[Key]) -> HttpResponse | None:
        keys = self._without_revoked(request, selected, "was already revoked.")
        if keys and "post" not in request.POST:
            warning = "Whatever uses a revoked key is refused from then on, and its waiting calls will not run."
            return self._ask(request, "revoke", keys, warning)
        for key in keys:
            if service_for(request).revoke_keys([key]):
                self.message_user(request, f"Revoked {key}.", messages.SUCCESS)
        return None

    def _without_revoked(self, request: HttpRequest, selected: QuerySet[Key], notice: str) -> list[Key]:
        for key in selected.exclude(revoked=None):
            self.message_user(request, f"The key {key} {notice}", messages.WARNING)
        return list(selected.filter(revoked=None))

    def _ask(self, request: HttpRequest, action: str, keys: Sequence[Key], warning: str) -> HttpResponse:
        which = "this key" if len(keys) == 1 else f"these {len(keys)} keys"
        context = {"title": f"{action.capitalize()} {which}?", "action": action, "keys": keys, "warning": warning}
        return TemplateResponse(request, "admin/confirm_keys.html", self.admin_site.each_context(request) | context)

    def _show_secrets(self, request: HttpRequest, issued: list[tuple[str, str]]) -> HttpResponse:
        """Put the secrets in the response itself, because a flash message would put them in a cookie."""
        context = self.admin_site.each_context(request) | {"title": "Store this now", "issued": issued}
        return TemplateResponse(request, "admin/issued_keys.html", context)


def _trouble(key: Key) -> str:
    """Say why requests with this key are refused, and what to do. Return nothing if they are not."""
    state = key_state(key)
    if state == "revoked":
        return f"This key was revoked on {key.revoked:%Y-%m-%d at %H:%M} UTC, and cannot be used again. Add a new key."
    if state == "expired":
        return f"This key expired on {key.expires:%Y-%m-%d at %H:%M} UTC. To use it again, change or clear Expires."
    if state == "over budget":
        return "This key is over budget. It is refused until its budget starts again, or you raise it."
    return ""


def _digest_of_form(request: HttpRequest) -> str:
    """Return a digest that only a reload repeats, since a form's CSRF token differs each time that it is opened."""
    return hashlib.sha256(request.POST.urlencode().encode()).hexdigest()
