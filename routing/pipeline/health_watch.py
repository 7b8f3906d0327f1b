"""An agent's health and its breaker learn how each attempt ended. No single caller may open the breaker for all."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from agents.errors import AgentError, Fault, ProviderRefusal, Refusal
from agents.runtime.registered import RegisteredAgent
from agents.support import telemetry
from agents.support.idle_timeout import IdleTimeout
from routing.breaker.breakers import BreakerPermit
from routing.breaker.rules import CallResult
from routing.health.calls import BadCall
from routing.marks import storing
from routing.models.records import AttemptRecord
from routing.pipeline.admit import Admission
from routing.request.draft import PartDraft

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class HealthWatch:
    admission: Admission
    agent: RegisteredAgent
    permit: BreakerPermit
    part: PartDraft
    record: AttemptRecord
    idle: IdleTimeout

    @asynccontextmanager
    async def judging(self, span: telemetry.Step) -> AsyncIterator[None]:
        """Judge the agent by how the block ends, and give its breaker's permit back."""
        services = self.admission.services
        self.record.probe = self.permit.probe
        result = CallResult()
        try:
            yield
        except ProviderRefusal:
            result = await self._went_wrong(Fault.REJECTED, refused=True)
            raise
        except Refusal:
            await self._answered()
            raise
        except AgentError as error:
            result = await self._judge(error)
            if result.failed:
                span.fail(error.fault)
            raise
        except asyncio.CancelledError:
            mid_reply = bool(self.part.pieces)
            await services.call_health.abandoned(self.agent.name, self.idle.silent_seconds, mid_reply=mid_reply)
            raise
        else:
            result = CallResult(failed=False)
            await self._answered()
        finally:
            await services.breakers.settle(self.agent.spec, self.permit, result)

    async def has_kept_talking(self) -> None:
        """Close the breaker for a probe that has outlasted its timeout, so that others need not wait for its end."""
        if self.permit.probe:
            await self.admission.services.breakers.settle(self.agent.spec, self.permit, CallResult(failed=False))

    async def _answered(self) -> None:
        await self.admission.services.call_health.answered(self.agent.name, self.idle.longest_silence)

    async def _judge(self, error: AgentError) -> CallResult:
        fault = error.fault
        if fault is Fault.NOT_FOUND and self.record.id != self.agent.name:  # a pattern's id is the caller's choice
            return CallResult()
        if fault is Fault.TRUNCATED and self.part.pieces:
            await self._answered()
            return CallResult(failed=False)
        if not (fault.counts or fault.is_ambiguous):
            return CallResult()
        logger.warning("%s failed (%s): %s", self.agent.name, fault, self._detail() or "not logged")
        # A provider may have no credit for this caller's token limit, or no endpoint for their format.
        if fault in (Fault.NO_CREDIT, Fault.NOT_FOUND) and self.admission.request.parameters and not self.agent.remote:
            fault = Fault.REJECTED
        return await self._went_wrong(fault, retry_after=error.retry_after)

    async def _went_wrong(self, fault: Fault, *, refused: bool = False, retry_after: float = 0) -> CallResult:
        """Tell the agent's health of a call that went wrong, and return what its breaker should make of it."""
        admission, spec = self.admission, self.agent.spec
        owner = admission.request.access.caller.id
        call = BadCall(fault, owner, self._detail(), refused, after_tools=bool(self.part.calls))
        try_out = None
        if self.agent.kind.can_test_unasked:
            try_out = partial(self.agent.try_out, admission.snapshot.granted(spec.tools))
        if await admission.services.call_health.went_wrong(spec, call, try_out):
            return CallResult(failed=True, retry_after=retry_after)
        return CallResult()

    def _detail(self) -> str:
        """Return the error's words as they may be kept, since they may quote the message."""
        return storing.stored_text(self.record.detail, self.part.marks)


class CandidateWatch:
    """A candidate says nothing of its agent's health, and never moves its breaker."""

    @asynccontextmanager
    async def judging(self, span: telemetry.Step) -> AsyncIterator[None]:
        try:
            yield
        except AgentError as error:
            span.fail(error.fault)
            raise

    async def has_kept_talking(self) -> None:
        pass


Watch = HealthWatch | CandidateWatch


async def watch_over(
    admission: Admission, agent: RegisteredAgent, part: PartDraft, record: AttemptRecord, idle: IdleTimeout
) -> Watch | None:
    """Return what is to judge the attempt, or None if the agent's breaker does not let it through."""
    if agent.is_candidate:
        return CandidateWatch()
    permit = await admission.services.breakers.admit(agent.spec)
    return HealthWatch(admission, agent, permit, part, record, idle) if permit else None
