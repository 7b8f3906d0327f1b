"""Deciding approvals. Nothing is suspended meanwhile, and a call runs at most once, whoever clicks and whichever
process is alive.
"""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from agents.base import Caller
from agents.support import database
from routing.access.accounts import current_access
from routing.access.callers import CallerId
from routing.access.rights import Access
from routing.config.live import LiveConfig
from routing.errors import Conflict, DatabaseDown, NotFound, Rejected
from routing.gate import approval_store
from routing.gate.askers import is_own_call
from routing.gate.deciders import ApprovalRules, Decider
from routing.gate.gate import Gate, refuse
from routing.gate.judge import ACCESS_LOST, CallOrigin, Judgement, awaiting_approval, judge
from routing.gate.run_tool import new_lease
from routing.marks.masking import Secrets
from routing.marks.sealing import unseal
from routing.models import Approval, ToolCall
from routing.models.records import RouteRecord
from routing.models.states import ApprovalStatus, CallStatus, Effect, GateVerdict
from routing.policies.approvers import describe
from routing.support.inputs import check_length, check_text
from routing.support.tasks import BackgroundTasks

# How long whoever decides waits for the agent's reply, once the tool has run.
REPLY_SECONDS = 1
MAX_REASON_CHARS = 1000

# Lets the agent carry on, as the original caller.
CarryOn = Callable[[Approval, Access], Awaitable[object]]

_MAY_RUN = (GateVerdict.ALLOWED, GateVerdict.NEEDS_APPROVAL)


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
        self._suspected: set[uuid.UUID] = set()

    async def decide(
        self,
        pk: uuid.UUID,
        *,
        approve: bool,
        by: str,
        reason: str = "",
        caller: Caller | None = None,
        admin: bool = False,
        effect: str = "",
    ) -> None:
        """Returns once the tool has run. Raises `Conflict` if it was already decided or has expired.

        `ApprovalRules` says who may. `admin` is for a caller who is no person, such as an admin key. `effect` is
        the one that they were shown, so that a second click on "Yes" is never taken for an approval.
        """
        check_text("reason", reason)
        check_length("reason", reason, MAX_REASON_CHARS)
        approval = await database.run_with_timeout(approval_store.load, pk)
        if effect and effect != approval.effect:
            raise Conflict("This now waits for approval.")
        decider = await database.run_with_timeout(Decider.of, caller, admin=admin)
        await database.run_with_timeout(ApprovalRules().require, decider, approval)
        approval.decider_id = decider.user
        if approve:
            await self._then_report(approval, self._approve(approval, by, reported=False))
        else:
            await self._then_report(approval, self.reject(approval, by, reason.strip(), reported=False))

    async def withdraw(self, pk: uuid.UUID, caller: Caller) -> None:
        approval = await database.run_with_timeout(approval_store.load, pk)
        if not is_own_call(approval, caller):
            raise NotFound("There is no such approval of yours.")
        await self._then_report(approval, self._withdraw(approval, "withdrawn by the asker", reported=False))

    async def confirm(self, approval: Approval, by: str) -> None:
        """Take a yes in the conversation, whose reply reports the result. If that is stopped, a later one does."""
        running = self._background.start(self._approve(approval, by, reported=True))
        try:
            await asyncio.shield(running)
        except asyncio.CancelledError:
            self._background.start(self._report_once_run(approval, running))
            raise

    async def reject(self, approval: Approval, by: str, reason: str = "", *, reported: bool = True) -> None:
        if reason:
            secrets = Secrets()
            reason = await secrets.run(len(reason), secrets.mask, reason)
        approval.reason = reason
        approval.call.status = CallStatus.REJECTED
        approval.call.error = f"rejected by {by}: {reason}" if reason else f"rejected by {by}"
        await self._settle(approval, ApprovalStatus.REJECTED, by, reported=reported)

    async def drop(self, approvals: Sequence[Approval], why: str) -> list[Approval]:
        """Withdraw those that are still open, with no word to their agents. Returns them."""
        dropped = []
        for approval in approvals:
            with suppress(Conflict):
                await self._withdraw(approval, why, reported=True)
                dropped.append(approval)
        return dropped

    async def close_conversation(self, conversation: uuid.UUID) -> None:
        """Withdraw what waits in a conversation that is about to go, and see that no agent carries on there."""
        waiting = Approval.pending().filter(conversation=conversation).select_related("call")
        await self.drop(await database.run_with_timeout(list, waiting), "its conversation was deleted")
        settled = Approval.objects.filter(conversation=conversation).exclude(status=ApprovalStatus.PENDING)
        await database.run_with_timeout(settled.update, reported=True, untold=False)

    async def sweep(self) -> None:
        """Settle what time or a crash has left open."""
        suspected, self._suspected = self._suspected, set()  # a sweep that fails starts the count again
        self._suspected = await database.run(approval_store.settle_abandoned, suspected)
        for pk in await database.run(approval_store.settle_lapsed):
            self._background.start(self._report(pk))

    async def _then_report(self, approval: Approval, step: Coroutine[Any, Any, None]) -> None:
        async def finish() -> None:
            await step
            if approval.status != ApprovalStatus.PENDING:
                await asyncio.wait(
                    [self._background.start(self._report(approval.pk, approval.call))], timeout=REPLY_SECONDS
                )

        await asyncio.shield(self._background.start(finish()))

    async def _approve(self, approval: Approval, by: str, *, reported: bool) -> None:
        """Judge the call again and run it. A grant withdrawn or a policy added since it was made wins."""
        call = unseal(approval)
        secrets = Secrets(call.secrets)
        await self._config.refresh()
        snapshot = self._config.snapshot
        access = await database.run(current_access, CallerId.parse(call.owner))
        judgement = ACCESS_LOST
        if access:
            origin = CallOrigin(
                access,
                call.agent,
                marks=call.marks,
                secrets=secrets,
                client_tools=[call.tool] if call.is_for_client else [],
                route=call.route or RouteRecord(),
                is_confirmed=True,
            )
            judgement = await asyncio.to_thread(judge, snapshot, origin, call.tool, call.real_args)

        needs_approval = approval.approvers or judgement.requirements
        if approval.effect == Effect.CONFIRM and needs_approval and judgement.verdict in _MAY_RUN:
            await self._hand_to_approvers(approval, judgement)
            return
        tool = None
        if judgement.verdict in _MAY_RUN and call.is_for_client:
            call.status = CallStatus.FORWARDED
            call.error = ""
            reported = True  # its agent goes on when the client brings the result
        elif judgement.verdict in _MAY_RUN and judgement.consulted:
            call.status = CallStatus.CONFIRMED
            call.error = "confirmed, but not made"
        elif judgement.verdict in _MAY_RUN:
            tool = snapshot.tools[call.tool]
            call.status = CallStatus.RUNNING
            call.error = ""
            call.lease = new_lease()
        else:
            refuse(call, judgement)
            call.error = f"approved, but not run: {await secrets.run(0, secrets.mask, judgement.message)}"
        await self._settle(approval, ApprovalStatus.APPROVED, by, reported=reported)
        await self._gate.run_approved(call, tool, secrets)

    async def _hand_to_approvers(self, approval: Approval, judgement: Judgement) -> None:
        """Pass a confirmed call on for approval. A policy that has been loosened since it was made still counts."""
        call = approval.call
        recorded = await database.run(ApprovalRules().recorded, approval)
        requirements = tuple(dict.fromkeys([*recorded, *judgement.requirements]))
        waiting = awaiting_approval(judgement.policy if judgement.requirements else call.policy, requirements)
        call.verdict, call.policy, call.error = waiting.verdict, waiting.policy, waiting.message
        call.who_decides = describe(requirements)
        await database.run(approval_store.hand_to_approvers, approval, requirements)
        self._on_change(call)

    async def _withdraw(self, approval: Approval, why: str, *, reported: bool) -> None:
        call = approval.call
        call.status = CallStatus.WITHDRAWN
        call.error = why
        await self._settle(approval, ApprovalStatus.WITHDRAWN, call.user or call.caller, reported=reported)

    async def _settle(self, approval: Approval, status: ApprovalStatus, by: str, *, reported: bool) -> None:
        await database.run(approval_store.settle, approval, status, by, reported=reported)
        self._on_change(approval.call)

    async def _report_once_run(self, approval: Approval, running: asyncio.Task[None]) -> None:
        await running
        await database.run_until_done(approval_store.give_back_for_report, approval.pk)

    async def _report(self, pk: uuid.UUID, call: ToolCall | None = None) -> None:
        """Let the agent carry on in a new, linked decision. Only the process that ran the `call` has its secrets."""
        approval = await database.run(approval_store.take_for_report, pk)
        if not approval:
            return
        approval.call = call or approval.call
        access = await database.run_until_done(current_access, CallerId.parse(approval.call.owner))
        try:
            if access and approval.call.agent:
                await self._carry_on(approval, access)
        except DatabaseDown:  # its turn has not begun, so a later sweep tries again
            await database.run_until_done(approval_store.give_back_for_report, pk)
        except Rejected:
            pass  # if the agent is gone or down, the approval itself still shows the result
        self._on_change(approval.call)
