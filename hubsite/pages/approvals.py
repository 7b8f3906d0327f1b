"""The list of approvals, and the buttons on a card wherever it shows."""

import uuid

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import redirect, render
from django.urls import reverse

from hubsite.auth import visitors
from hubsite.http.hub_bridge import on_hub, wait_on_hub
from hubsite.templatetags.hub import inbox_of
from routing.errors import Conflict, Forbidden, Invalid, NotFound


@login_required
def page(request: HttpRequest) -> HttpResponse:
    inbox = inbox_of(request.user)
    if not inbox:
        raise PermissionDenied
    return render(request, "hub/approvals.html", {"pending": inbox.waiting_cards(), "decided": inbox.settled_cards()})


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
            wait_on_hub(
                lambda hub: hub.approvals.decide(
                    pk,
                    approve=verdict == "approve",
                    by=caller.user or caller.name,
                    reason=request.POST.get("reason", ""),
                    caller=caller,
                    effect=request.POST.get("effect", ""),
                )
            )
    except Forbidden as error:
        return render(request, "hub/cannot_decide.html", {"why": str(error), "back": _way_back(request)}, status=403)
    except (Conflict, Invalid, NotFound) as error:
        if isinstance(error, NotFound) and not request.user.is_staff:
            raise PermissionDenied from error
        if request.headers.get("Accept") == "text/plain":
            return HttpResponse(str(error), status=409, content_type="text/plain")
        messages.error(request, str(error))
    return redirect(_way_back(request))


def _way_back(request: HttpRequest) -> str:
    return reverse("approvals" if inbox_of(request.user) else "chat")
