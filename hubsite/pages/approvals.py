"""The list of approvals, and the buttons on a card wherever it shows."""

import uuid
from collections.abc import Iterable

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import redirect, render
from django.urls import reverse

from hubsite.auth import visitors
from hubsite.auth.staff import staff_only
from hubsite.http.hub_bridge import on_hub
from routing.errors import Conflict, Invalid, NotFound
from routing.models import Approval, Decision
from routing.models.decision import READ_TEXT
from routing.models.states import Effect

PENDING = 200
RECENT = 20


@staff_only
def page(request: HttpRequest) -> HttpResponse:
    with_text = request.user.has_perm(READ_TEXT)
    pending = Approval.pending_for_staff().select_related("call").reverse()
    decided = Approval.objects.filter(effect=Effect.APPROVE).exclude(pk__in=Approval.pending()).select_related("call")
    context = {
        "pending": _with_messages(pending[:PENDING], with_text),
        "decided": _with_messages(decided[:RECENT], with_text),
        "hide_errors": not with_text,
    }
    return render(request, "hub/approvals.html", context)


def _with_messages(approvals: Iterable[Approval], with_text: bool) -> list[tuple[Approval, str]]:
    """Each with the message that led to it, for those who may read that."""
    approvals = list(approvals)
    decisions = [each.call.decision for each in approvals if with_text and each.call.decision]
    said = dict(Decision.objects.filter(pk__in=decisions, follows=None).values_list("pk", "message"))
    return [(each, said.get(each.call.decision, "") if each.call.decision else "") for each in approvals]


def decide(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    access = visitors.chat_access(request)
    if not access:
        return redirect_to_login(reverse("approvals"))
    if request.method != "POST":
        return HttpResponseNotAllowed(["POST"])
    verdict, caller = request.POST.get("verdict"), access.caller
    try:
        if verdict == "withdraw":
            on_hub(lambda hub: hub.approvals.withdraw(pk, caller))
        else:
            on_hub(
                lambda hub: hub.approvals.decide(
                    pk,
                    approve=verdict == "approve",
                    by=caller.user or caller.name,
                    reason=request.POST.get("reason", ""),
                    caller=caller,
                    is_staff=request.user.is_staff,
                )
            )
    except (Conflict, Invalid, NotFound) as error:
        if isinstance(error, NotFound) and not request.user.is_staff:
            raise PermissionDenied from error
        if request.headers.get("Accept") == "text/plain":
            return HttpResponse(str(error), status=409, content_type="text/plain")
        messages.error(request, str(error))
    return redirect("approvals" if request.user.is_staff else "chat")
