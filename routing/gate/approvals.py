"""Deciding approvals. Nothing is suspended meanwhile: each step is a compare-and-set on a row, so a call runs
at most once, whoever clicks and whichever process is alive.
"""

import asyncio
import uuid
from collections.abc import Awaitable, Callable

from django.db import transaction
from django.utils import timezone

from agents.support import database
from routing.access.accounts import current_access
from routing.access.callers import CallerId
from routing.access.rights import Access
from routing.config.live import LiveConfig
from routing.errors import Conflict, NotFound, Rejected
from routing.gate.gate import Gate, new_lease
from routing.gate.judge import CallOrigin, Judgement, judge
from routing.models import Approval, ToolCall
from routing.models.states import ApprovalStatus, CallStatus, GateVerdict
from routing.support.tasks import BackgroundTasks

# How long whoever decides waits for the agent's reply, once the tool has run.
REPLY_SECONDS = 1

# Lets the agent carry on, as the original caller. Returns the new decision's id and the reply.
CarryOn = Callable[[Approval, Access], Awaitable[tuple[uuid.UUID, str]]]


class Approvals:
    def __init__(
        self,
        config: LiveConfig,
        gate: Gate,
        background: BackgroundTasks,
        on_change: Callable[[ToolCall], None],
        carry_on: CarryOn,
    ) -> None:
        self._config = config
        self._gate = gate
        self._background = background
        self._on_change = on_change
        self._carry_on = carry_on

    async def decide(self, pk: uuid.UUID, *, approve: bool, by: str) -> None:
        """Returns once the tool has run. Raises `Conflict` if it was already decided or has expired."""
        await asyncio.shield(self._background.start(self._decide(pk, approve, by)))

    async def sweep(self) -> None:
        """Settle what time or a crash has left open."""
        for pk in await database.run(_settle_lapsed):
            self._background.start(self._report(pk))

    async def _decide(self, pk: uuid.UUID, approve: bool, by: str) -> None:
        call = await database.run_with_timeout(ToolCall.objects.filter(pk=pk, approval__isnull=False).first)
        if not call:
            raise NotFound("There is no such approval.")
        if approve:
            await self._approve(call, by)
        else:
            call.status = CallStatus.REJECTED
            call.error = f"rejected by {by}"
            await database.run(_claim, call, ApprovalStatus.REJECTED, by)
            self._on_change(call)
        await asyncio.wait([self._background.start(self._report(pk))], timeout=REPLY_SECONDS)

    async def _approve(self, call: ToolCall, by: str) -> None:
        """A grant withdrawn or a deny rule added since the call was made wins, even if that was a moment ago."""
        await self._config.refresh()
        snapshot = self._config.snapshot
        access = await database.run(current_access, CallerId.parse(call.owner))
        judgement = Judgement(GateVerdict.NOT_GRANTED, "its caller no longer has access")
        if access:
            judgement = judge(snapshot, CallOrigin(access, call.agent), call.tool, call.args)

        tool = None
        if judgement.verdict in (GateVerdict.ALLOWED, GateVerdict.NEEDS_APPROVAL):
            tool = snapshot.tools[call.tool]
            call.status = CallStatus.RUNNING
            call.error = ""
            call.lease = new_lease()
        else:
            call.status = CallStatus.REFUSED
            call.verdict = judgement.verdict
            call.policy = judgement.policy
            call.error = f"approved, but not run: {judgement.message}"
        await database.run(_claim, call, ApprovalStatus.APPROVED, by)
        self._on_change(call)
        await self._gate.run_approved(call, tool)

    async def _report(self, pk: uuid.UUID) -> None:
        """The agent carries on in a new, linked decision."""
        approval, access = await database.run(_take_for_report, pk)
        if not approval:
            return
        try:
            if access and approval.call.agent:
                decision, reply = await self._carry_on(approval, access)
                await database.run(Approval.objects.filter(pk=pk).update, follow_on=decision, reply=reply)
        except Rejected:
            pass  # the agent is gone or down, and the approval itself still shows the result
        finally:
            self._on_change(approval.call)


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


def _take_for_report(pk: uuid.UUID) -> tuple[Approval | None, Access | None]:
    if not Approval.objects.filter(pk=pk, reported=False).update(reported=True):
        return None, None
    approval = Approval.objects.select_related("call").get(pk=pk)
    return approval, current_access(CallerId.parse(approval.call.owner))
