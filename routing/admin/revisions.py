from functools import partial
from itertools import groupby
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import path

from agents.support.admin import ReadOnlyAdmin
from routing.admin.base import service_for
from routing.admin.guarded import GuardedAdmin
from routing.config import diff, revisions, rollback, store, undo
from routing.config.colleague_warnings import colleague_warnings
from routing.config.schema import ConfigError
from routing.config.service import apply_permissions
from routing.errors import Rejected
from routing.models import ConfigRevision

_WAYS_BACK = {"rollback": "Go back to revision {}", "undo": "Undo revision {}"}


@admin.register(ConfigRevision)
class RevisionAdmin(GuardedAdmin, ReadOnlyAdmin):
    list_display = ["revision", "at", "by", "summary"]
    search_fields = ["by", "summary", "diff"]
    fields = ["at", "by", "summary"]

    @admin.display(ordering="id")
    def revision(self, revision: ConfigRevision) -> str:
        return str(revision)

    def get_queryset(self, request: HttpRequest) -> QuerySet[ConfigRevision]:
        return super().get_queryset(request).defer("content", "diff", "identities")

    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(self.confirm_view)
        own = [
            path(f"<int:number>/{way}/", view, {"way": way}, name=f"routing_configrevision_{way}") for way in _WAYS_BACK
        ]
        return own + super().get_urls()

    def has_rollback_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request) and request.user.has_perms(apply_permissions())

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        revision = context["original"]
        context["blocks"] = _blocks(revision.diff.split("\n"))
        context["is_newest"] = revision.pk == revisions.newest_number()
        context["is_first"] = not ConfigRevision.objects.filter(pk__lt=revision.pk).exists()
        context["may_roll_back"] = self.has_rollback_permission(request)
        return super().render_change_form(request, context, *args, **kwargs)

    def confirm_view(self, request: HttpRequest, number: int, way: str) -> HttpResponse:
        """Show what going back to a revision, or undoing it, would change, and do it once that is confirmed."""
        if not self.has_rollback_permission(request):
            raise PermissionDenied
        revision = get_object_or_404(ConfigRevision, pk=number)
        action = _WAYS_BACK[way].format(number)
        context = self.admin_site.each_context(request)
        context |= {"title": f"{action}?", "action": action, "way": way, "opts": self.opts, "revision": revision}
        try:
            if request.method == "POST":
                return self.guard(request, partial(self._carry_out, request, revision, way))
            revisions.catch_up()
            context["newest"] = revisions.newest_number()  # read first, so that a change meanwhile makes the page stale
            current = store.load_config()
            if way == "undo":
                plan = undo.prepare(revision, current).plan
            else:
                plan = rollback.plan_without_servers(revision, current)
            lines = diff.describe(plan.changes, current, plan.result, max_entries=revisions.MAX_DIFF_ENTRIES)
            context["blocks"] = _blocks(lines)
            context["lost_grants"] = rollback.describe_lost_grants(plan)
        except (ConfigError, Rejected) as error:
            context["refusal"] = str(error)
        return TemplateResponse(request, "admin/routing/configrevision/rollback.html", context)

    def _carry_out(self, request: HttpRequest, revision: ConfigRevision, way: str) -> HttpResponse:
        service, newest_seen = service_for(request), request.POST.get("newest", "")
        if way == "undo":
            plan = service.undo_revision(revision, newest_seen=newest_seen)
            done = f"{revision} is undone."
        else:
            plan = service.rollback(revision, newest_seen=newest_seen)
            done = f"The configuration is back at revision {revision.pk}."
        if plan.changes:
            self.message_user(request, done, messages.SUCCESS)
        else:
            self.message_user(request, "There was nothing to change.")
        for line in [*rollback.describe_lost_grants(plan), *map(str, colleague_warnings(plan.result.agents))]:
            self.message_user(request, line, messages.WARNING)
        return redirect("admin:routing_configrevision_changelist")


def _blocks(lines: list[str]) -> list[dict[str, str]]:
    """Group a diff's lines for the page. Lines that took the place of others are paired with them, to be compared."""
    blocks: list[dict[str, str]] = []
    for (mark, indent), group in groupby(lines, _mark_and_indent):
        start = len(indent) + 2 if mark in ("added", "removed") else len(indent)
        text = "\n".join(line[start:] for line in group)
        if mark == "added" and blocks and (blocks[-1]["mark"], blocks[-1]["indent"]) == ("removed", indent):
            blocks[-1] |= {"mark": "replaced", "new_text": text}
        else:
            blocks.append({"mark": mark, "indent": indent, "text": text})
    return blocks


def _mark_and_indent(line: str) -> tuple[str, str]:
    """Return the class that colours a line of a diff, and the spaces that it begins with."""
    indent = line[: len(line) - len(line.lstrip(" "))]
    if not indent:
        return "item", indent
    return {"+ ": "added", "- ": "removed"}.get(line[len(indent) :][:2], ""), indent
