from functools import partial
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
from routing.config import diff, revisions, rollback, store
from routing.config.colleague_warnings import colleague_warnings
from routing.config.schema import ConfigError
from routing.config.service import apply_permissions
from routing.errors import Rejected
from routing.models import ConfigRevision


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
        view = self.admin_site.admin_view(self.rollback_view)
        return [path("<int:number>/rollback/", view, name="routing_configrevision_rollback"), *super().get_urls()]

    def has_rollback_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request) and request.user.has_perms(apply_permissions())

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        revision = context["original"]
        context["lines"] = _marked(revision.diff.split("\n"))
        context["is_newest"] = revision.pk == revisions.newest_number()
        context["may_roll_back"] = self.has_rollback_permission(request)
        return super().render_change_form(request, context, *args, **kwargs)

    def rollback_view(self, request: HttpRequest, number: int) -> HttpResponse:
        """Shows what going back would change, and does it once that is confirmed."""
        if not self.has_rollback_permission(request):
            raise PermissionDenied
        revision = get_object_or_404(ConfigRevision, pk=number)
        context = self.admin_site.each_context(request)
        context |= {"title": f"Go back to revision {number}?", "opts": self.opts, "revision": revision}
        try:
            if request.method == "POST":
                return self.guard(request, partial(self._roll_back, request, revision))
            context["newest"] = revisions.newest_number()  # read first, so that a change meanwhile makes the page stale
            current = store.load_config()
            plan = rollback.plan_without_servers(revision, current)
            lines = diff.describe(plan.changes, current, plan.result, max_entries=revisions.MAX_DIFF_ENTRIES)
            context["lines"] = _marked(lines)
            context["lost_grants"] = rollback.describe_lost_grants(plan)
        except (ConfigError, Rejected) as error:
            context["refusal"] = str(error)
        return TemplateResponse(request, "admin/routing/configrevision/rollback.html", context)

    def _roll_back(self, request: HttpRequest, revision: ConfigRevision) -> HttpResponse:
        plan = service_for(request).rollback(revision, newest_seen=request.POST.get("newest", ""))
        if plan.changes:
            self.message_user(request, f"The configuration is back at revision {revision.pk}.", messages.SUCCESS)
        else:
            self.message_user(request, f"Nothing was changed: the hub is as it was at revision {revision.pk}.")
        for line in [*rollback.describe_lost_grants(plan), *map(str, colleague_warnings(plan.result.agents))]:
            self.message_user(request, line, messages.WARNING)
        return redirect("admin:routing_configrevision_changelist")


def _marked(lines: list[str]) -> list[tuple[str, str]]:
    """Each line of a diff, with the class that colours it."""
    marked = []
    for line in lines:
        if line.startswith(diff.INDENT):
            marked.append((line, {"+ ": "added", "- ": "removed"}.get(line.lstrip()[:2], "")))
        else:
            marked.append((line, "item"))
    return marked
