"""Deciding approvals. Nothing is suspended meanwhile: each step is a compare-and-set on a row, so a call runs
at most once, whoever clicks and whichever process is alive.
"""

import asyncio
import json
import uuid
from typing import TYPE_CHECKING

from django.db import transaction
from django.utils import timezone

from agents import base
from agents.support import database
from agents.support.text import excerpt
from routing.access.accounts import access_of
from routing.access.rights import Access
from routing.errors import Conflict, NotFound, Rejected
from routing.gate.gate import new_lease
from routing.gate.judge import CallOrigin, Judgement, judge
from routing.models import Approval, ToolCall
from routing.models.states import ApprovalStatus, CallStatus, GateVerdict
from routing.pipeline.request import HubRequest

if TYPE_CHECKING:
    from routing.hub import Hub

# How long whoever decides waits for the agent's reply, once the tool has run.
REPLY_SECONDS = 1


async def decide(hub: "Hub", pk: uuid.UUID, *, approve: bool, by: str) -> None:
    """Returns once the tool has run. Raises `Conflict` if it was already decided or has expired."""
    await asyncio.shield(hub.background.start(_decide(hub, pk, approve, by)))


async def sweep(hub: "Hub") -> None:
    """Settle what time or a crash has left open."""
    for pk in await database.run(_settle_lapsed):
        hub.background.start(_report(hub, pk))


async def _decide(hub: "Hub", pk: uuid.UUID, approve: bool, by: str) -> None:
    call = await database.run_with_timeout(ToolCall.objects.filter(pk=pk, approval__isnull=False).first)
    if not call:
        raise NotFound("There is no such approval.")
    # A grant withdrawn or a deny rule added since the call was made wins, even if that was a moment ago.
    await hub.refresh()
    snapshot, access = hub.snapshot, await database.run(access_of, call.owner)
    judgement = Judgement(GateVerdict.NOT_GRANTED, "its caller no longer has access")
    if access:
        judgement = judge(snapshot, CallOrigin(access, call.agent), call.tool, call.args)

    runs = approve and judgement.verdict in (GateVerdict.ALLOWED, GateVerdict.NEEDS_APPROVAL)
    if runs:
        call.status, call.error, call.lease = CallStatus.RUNNING, "", new_lease()
    elif approve:
        call.status, call.verdict, call.policy = CallStatus.REFUSED, judgement.verdict, judgement.policy
        call.error = f"approved, but not run: {judgement.message}"
    else:
        call.status, call.error = CallStatus.REJECTED, f"rejected by {by}"
    await database.run(_claim, call, ApprovalStatus.APPROVED if approve else ApprovalStatus.REJECTED, by)
    hub.feed.approval(call)
    if approve:
        await hub.gate.run_approved(call, snapshot.tools[call.tool] if runs else None)
    await asyncio.wait([hub.background.start(_report(hub, pk))], timeout=REPLY_SECONDS)


@transaction.atomic
def _claim(call: ToolCall, status: ApprovalStatus, by: str) -> None:
    now = timezone.now()
    still_open = Approval.objects.filter(pk=call.pk, status=ApprovalStatus.PENDING, expires__gt=now)
    if not still_open.update(status=status, decided_by=by, decided=now):
        approval = Approval.objects.get(pk=call.pk)
        raise Conflict(
            f"This was already {approval.state} by {approval.decided_by}." if approval.decided else "This has expired."
        )
    call.save(update_fields=["status", "verdict", "policy", "error", "lease"])


def _settle_lapsed() -> list[uuid.UUID]:
    """Returns the approvals whose callers have yet to hear. It writes nothing while all is well."""
    now, unreported = timezone.now(), Approval.objects.filter(reported=False).order_by()
    for pk in unreported.filter(status=ApprovalStatus.PENDING, expires__lte=now).values_list("pk", flat=True):
        with transaction.atomic():
            if Approval.objects.filter(pk=pk, status=ApprovalStatus.PENDING).update(status=ApprovalStatus.EXPIRED):
                ToolCall.objects.filter(pk=pk).update(status=CallStatus.EXPIRED, error="nobody decided in time")
    if (abandoned := ToolCall.objects.filter(status=CallStatus.RUNNING, lease__lt=now)).exists():
        abandoned.update(status=CallStatus.UNKNOWN, error="the hub stopped while it ran. It may have had its effect")
    settled = unreported.exclude(call__status__in=[CallStatus.WAITING, CallStatus.RUNNING])
    return list(settled.values_list("pk", flat=True))


async def _report(hub: "Hub", pk: uuid.UUID) -> None:
    """The agent carries on in a new, linked decision, as the original caller."""
    approval, access = await database.run(_take_for_report, pk)
    if not approval:
        return
    call = approval.call
    try:
        if access and call.agent:
            result = approval.for_agent()
            request = HubRequest(
                access, _in_words(result), "approval", call.conversation, call.agent_id, approval=result
            )
            draft = await hub.handle(request).collect()
            await database.run(Approval.objects.filter(pk=pk).update, follow_on=draft.id, reply=draft.response)
    except Rejected:
        pass  # the agent is gone or down, and the approval itself still shows the result
    finally:
        hub.feed.approval(call)


def _take_for_report(pk: uuid.UUID) -> tuple[Approval | None, Access | None]:
    if not Approval.objects.filter(pk=pk, reported=False).update(reported=True):
        return None, None
    approval = Approval.objects.select_related("call").get(pk=pk)
    return approval, access_of(approval.call.owner)


def _in_words(approval: base.ApprovalResult) -> str:
    what = f"The call to {approval.tool} with {excerpt(json.dumps(approval.args, ensure_ascii=False), 2000)}"
    if approval.status == CallStatus.SUCCEEDED:
        result = json.dumps(approval.result, ensure_ascii=False)[:60_000]
        return f"{what} was approved by {approval.decided_by} and has run. Its result: {result}"
    return f"{what} did not succeed ({approval.status}): {approval.error[:2000]}. Do not try it again unless asked to."
