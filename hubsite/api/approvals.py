import uuid
from functools import partial
from typing import Any, Literal

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Query, Router

from hubsite.api.base import AdminKey, ApiRequest, author, responses
from hubsite.api.paging import Cursor, Page, page
from hubsite.http.hub_bridge import on_hub
from routing.access.rights import Access
from routing.gate import approvals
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
    on_hub(lambda hub: approvals.decide(hub, id, approve=action == "approve", by=author(request.auth)))
    return read_approval(request, id)


def _describe(access: Access, approval: Approval) -> dict[str, Any]:
    """Whoever decides has to see the arguments, but need not see what came of it."""
    may_read = access.read_text or approval.call.owner.startswith(f"{access.caller.account}:")
    return approval.as_dict() | ({} if may_read else {"result": None, "error": "", "reply": ""})


def _visible(access: Access) -> QuerySet[Approval]:
    every = Approval.objects.select_related("call")
    if access.admin:
        return every
    # Without an end user, a delegate key sees those of all its users, so that it can tell them.
    return (
        every.filter(call__owner=access.caller.id)
        if access.caller.user
        else every.filter(call__owner__startswith=access.caller.id)
    )
