import uuid

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from hubsite.auth.staff import staff_only
from hubsite.http.hub_bridge import on_hub
from routing.errors import Conflict, NotFound
from routing.models import Approval
from routing.models.decision import READ_TEXT

PENDING = 200
RECENT = 20


@staff_only
def page(request: HttpRequest) -> HttpResponse:
    pending = Approval.pending().select_related("call").reverse()
    decided = Approval.objects.select_related("call").exclude(pk__in=Approval.pending())
    context = {"pending": pending[:PENDING], "decided": decided[:RECENT]}
    return render(request, "hub/approvals.html", context | {"hide_errors": not request.user.has_perm(READ_TEXT)})


@staff_only
@require_POST
def decide(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    approve, by = request.POST.get("verdict") == "approve", request.user.get_username()
    try:
        on_hub(lambda hub: hub.approvals.decide(pk, approve=approve, by=by))
    except (Conflict, NotFound) as error:
        if request.headers.get("Accept") == "text/plain":
            return HttpResponse(str(error), status=409, content_type="text/plain")
        messages.error(request, str(error))
    return redirect("approvals")
