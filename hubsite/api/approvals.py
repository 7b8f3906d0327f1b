import uuid
from functools import partial
from typing import Any, Literal

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Query, Router
from pydantic import BaseModel

from hubsite.api.base import ApiRequest, Cursor, Page, page, responses
from hubsite.http.bodies import parse
from hubsite.http.hub_bridge import on_hub, wait_on_hub
from routing.access.callers import CallerId, visible_to
from routing.access.permissions import Actor
from routing.access.rights import Access
from routing.errors import NotFound
from routing.gate import explanation
from routing.gate.deciders import Decider
from routing.gate.inbox import Inbox
from routing.marks.masking import has_placeholder
from routing.models import Approval
from routing.models.states import ApprovalStatus, Effect

router = Router(tags=["approvals"])


class DecisionBody(BaseModel):
    reason: str | None = None
    user: str | None = None


@router.get("/approvals", response=responses(Page))
def list_approvals(request: ApiRequest, cursor: Query[Cursor], status: ApprovalStatus | None = None) -> Any:
    """The caller's own, and for a token what its person can decide or has decided. For an admin key, everybody's."""
    inbox = _inbox(request.auth)
    visible = _visible(request.auth, inbox)
    return page(visible.filter(status=status) if status else visible, cursor, partial(_describe, request.auth, inbox))


@router.get("/approvals/{uuid:id}", response=responses(dict[str, Any]))
def read_approval(request: ApiRequest, id: uuid.UUID) -> Any:  # noqa: A002
    """Once it is decided, this has the tool's `result` and the agent's `reply`."""
    inbox = _inbox(request.auth)
    return _describe(request.auth, inbox, get_object_or_404(_visible(request.auth, inbox), pk=id))


@router.post("/approvals/{uuid:id}/withdraw", response=responses(dict[str, Any]))
def withdraw(request: ApiRequest, id: uuid.UUID) -> Any:  # noqa: A002
    """By the caller who asked. The body may name the end `user`. Too late is a 409."""
    access = request.auth.on_behalf_of(_body(request).user)
    on_hub(lambda hub: hub.approvals.withdraw(id, access.caller))
    return read_approval(request, id)


@router.post("/approvals/{uuid:id}/{action}", response=responses(dict[str, Any]))
def decide(request: ApiRequest, id: uuid.UUID, action: Literal["approve", "reject"]) -> Any:  # noqa: A002
    """By an approver's token, by an admin key if no policy names `approvers`, or for a `confirm` by whoever asked.

    A rejection's body may give a `reason`. Returns once the tool has run. Deciding again, or too late, is a 409.
    """
    body = _body(request)
    access = request.auth.on_behalf_of(body.user) if request.auth.delegate else request.auth
    if access.caller.kind == "login":
        by = access.caller.name
    else:
        if not _visible(access, _inbox(access)).filter(pk=id, effect=Effect.CONFIRM).exists():
            access.require_admin()
        by = Actor.of_key(access).name
    wait_on_hub(
        lambda hub: hub.approvals.decide(
            id,
            approve=action == "approve",
            by=by,
            reason=body.reason or "",
            caller=access.caller,
            admin=access.admin,
        )
    )
    if not Approval.objects.filter(pk=id).exists():
        raise NotFound("Your decision was carried out. Meanwhile its caller was erased, and the approval with them.")
    return read_approval(request, id)


def _body(request: ApiRequest) -> DecisionBody:
    """These routes need no body, so one that is not a JSON object is none."""
    return parse(request.body, DecisionBody) if request.body.lstrip().startswith(b"{") else DecisionBody()


def _inbox(access: Access) -> Inbox:
    return Inbox(Decider.of(access.caller, admin=access.admin, read_text=access.read_text))


def _describe(access: Access, inbox: Inbox, approval: Approval) -> dict[str, Any]:
    owner = CallerId.parse(approval.call.owner)
    is_own = bool(owner and owner.is_of_account(access.caller))
    card = inbox.card(approval, is_own=is_own)
    described = approval.as_dict() | {"can_decide": card.can_decide, "found_in": explanation.found_in(approval)}
    if approval.sealed:
        described["args"] = explanation.shown_args(approval)
    if is_own and has_placeholder([approval.call.result, approval.reply]):
        described |= on_hub(lambda hub: hub.services.held.result_and_reply(approval))
    if not card.shows_text:
        described |= {"result": None, "files": [], "reply": ""}
    if not card.shows_arguments:
        described |= {"args": None, "found_in": {}, "error": ""}
        if not approval.call.is_known_tool:
            described["tool"] = ""
    return described


def _visible(access: Access, inbox: Inbox) -> QuerySet[Approval]:
    every = Approval.objects.select_related("call")
    if access.admin:
        return every
    own = visible_to(access.caller, "call__owner")
    if inbox.decider.user:
        return every.filter(own | inbox.theirs())
    return every.filter(own)
