import uuid
from functools import partial
from typing import Any, Literal

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Query, Router

from hubsite.api.base import AdminKey, ApiRequest, responses
from hubsite.api.paging import Cursor, Page, page
from hubsite.http.hub_bridge import on_hub
from routing.access.callers import CallerId, visible_to
from routing.access.permissions import Actor
from routing.access.rights import Access
from routing.models import Approval
from routing.models.states import ApprovalStatus

router = Router(tags=["approvals"])


@router.get("/approvals", response=responses(Page))
def list_approvals(request: ApiRequest, cursor: Query[Cursor], status: ApprovalStatus | None = None) -> Any:
    """The caller's own, or for an admin key everybody's."""
    visible = _visible(request.auth)
    return page(visible.filter(status=status) if status else visible, cursor, partial(_describe, request.auth))


@router.get("/approvals/{uuid:id}", response=responses(dict[str, Any]))
def read_approval(request: ApiRequest, id: uuid.UUID) -> Any:  # noqa: A002
    """Once it is decided, this has the tool's `result` and the agent's `reply`."""
    return _describe(request.auth, get_object_or_404(_visible(request.auth), pk=id))


@router.post("/approvals/{uuid:id}/{action}", response=responses(dict[str, Any]), auth=AdminKey())
def decide(request: ApiRequest, id: uuid.UUID, action: Literal["approve", "reject"]) -> Any:  # noqa: A002
    """Returns once the tool has run. Deciding again, or too late, is a 409."""
    by = Actor.of_key(request.auth).name
    on_hub(lambda hub: hub.approvals.decide(id, approve=action == "approve", by=by))
    return read_approval(request, id)


def _describe(access: Access, approval: Approval) -> dict[str, Any]:
    """Whoever decides has to see the arguments, but need not see what came of it."""
    owner = CallerId.parse(approval.call.owner)
    if access.read_text or (owner and owner.is_of_account(access.caller)):
        return approval.as_dict()
    return approval.as_dict() | {"result": None, "error": "", "reply": ""}


def _visible(access: Access) -> QuerySet[Approval]:
    every = Approval.objects.select_related("call")
    return every if access.admin else every.filter(visible_to(access.caller, "call__owner"))
