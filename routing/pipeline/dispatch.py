"""Gets one part of a message answered: by the chosen agent, or else down its chain of stand-ins."""

import asyncio
import logging
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from opentelemetry.trace import SpanKind

from agents.base import FALLBACK, Turn, TurnReport
from agents.errors import AgentError, Fault, ProviderRefusal, Refusal, Unconfigured
from agents.kinds.registry import KINDS
from agents.runtime.registered import RegisteredAgent
from agents.support import idle_timeout, telemetry
from agents.support.idle_timeout import IdleTimeout
from agents.support.secrets import loggable
from agents.support.text import storable
from routing.breaker.breakers import BreakerPermit
from routing.breaker.rules import BreakerStatus, CallResult
from routing.classify.intent import Stage
from routing.config.snapshot import Snapshot
from routing.conversations.memory import ConversationMemory
from routing.gate.judge import CallOrigin
from routing.health.calls import BadCall
from routing.models.outcome import Outcome
from routing.models.states import CallStatus
from routing.pipeline import notices
from routing.pipeline.draft import Attempt
from routing.pipeline.reply_writer import ReplyWriter
from routing.pipeline.run_agent import run_agent
from routing.runtime.services import Runtime

MAX_TOOL_CALLS = 100
# A caller who leaves after less silence than this has only changed their mind.
HUNG_SECONDS = 0.4
HUNG_MID_REPLY_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass
class Dispatch:
    hub: Runtime
    snapshot: Snapshot
    memory: ConversationMemory
    writer: ReplyWriter

    def __post_init__(self) -> None:
        self.draft, self.part, self.request = self.writer.draft, self.writer.part, self.writer.draft.request

    async def run(self) -> None:
        errors: dict[str, AgentError | None] = {}
        for registered in self.snapshot.chain(self.part.intent.agent):
            try:
                if await self._attempt(registered):
                    return self._answered(registered)
                errors[registered.name] = None
            except Refusal as refusal:
                ran = notices.already_ran([call.tool for call in self.part.calls if call.acted])
                return self.writer.end(Outcome.REFUSED, registered.name, storable(str(refusal)) + ran)
            except AgentError as error:
                if self._ends_here(registered, error):
                    return None
                errors[registered.name] = error
        return self._give_up(errors)

    async def _attempt(self, registered: RegisteredAgent) -> bool:
        """True if the agent answered and False if it was skipped. A failure is raised."""
        spec, attempt = registered.spec, Attempt(registered.name)
        self.part.attempts.append(attempt)
        attributes = {
            telemetry.OPERATION: "invoke_agent",
            telemetry.AGENT: spec.name,
            telemetry.CONVERSATION: self.draft.conversation,
        }
        kind = SpanKind.CLIENT if registered.remote else SpanKind.INTERNAL
        with telemetry.step(f"invoke_agent {spec.name}", attributes, kind) as step:
            barred = self._barred(registered)
            permit = None if barred else await self.hub.breakers.admit(spec)
            if not permit:
                breaker = self.hub.breakers.state(spec.name).status.replace("_", " ")
                attempt.result, attempt.detail = "skipped", barred or f"its breaker is {breaker}"
                step.set({"hub.skipped": attempt.detail})
                return False

            attempt.probe, result, started = permit.probe, CallResult(), time.perf_counter()
            idle = IdleTimeout(spec.timeout)
            try:
                await self._listen(registered, permit, attempt, idle)
            except Refusal as refusal:
                attempt.result, attempt.detail = "refused", loggable(refusal.detail or str(refusal))
                result = await self._judge_refusal(registered, attempt, refusal)
                raise
            except AgentError as error:
                attempt.result, attempt.detail = error.fault.value, loggable(str(error))
                result = await self._judge_error(registered, attempt, error)
                if result.failed:
                    step.fail(error.fault)
                raise
            except asyncio.CancelledError:
                if idle.silent_seconds >= (HUNG_MID_REPLY_SECONDS if self.part.pieces else HUNG_SECONDS):
                    await self.hub.call_health.went_wrong(spec, BadCall(None, self.request.access.caller.id), None)
                raise
            else:
                attempt.result, result = "answered", CallResult(failed=False)
                await self.hub.call_health.answered(spec.name)
                return True
            finally:
                attempt.ms = round((time.perf_counter() - started) * 1000, 2)
                step.set({"hub.result": attempt.result})
                if self.draft.logged:
                    step.set_content(self.part.text, self.part.pieces)
                await self.hub.breakers.settle(spec, permit, result)

    async def _judge_refusal(self, registered: RegisteredAgent, attempt: Attempt, refusal: Refusal) -> CallResult:
        if not isinstance(refusal, ProviderRefusal):
            await self.hub.call_health.answered(registered.name)
            return CallResult()
        return await self._report(registered, attempt, Fault.REJECTED, refused=True)

    async def _judge_error(self, registered: RegisteredAgent, attempt: Attempt, error: AgentError) -> CallResult:
        # A pattern's id is the caller's choice, and one caller must not open the breaker for all.
        if error.fault is Fault.NOT_FOUND and attempt.id != registered.name:
            return CallResult()
        if error.fault is Fault.TRUNCATED and self.part.pieces:
            await self.hub.call_health.answered(registered.name)
        if not (error.fault.counts or error.fault.is_ambiguous):
            return CallResult()
        detail = attempt.detail if self.draft.logged else "not logged"
        logger.warning("%s failed (%s): %s", registered.name, attempt.result, detail)
        return await self._report(registered, attempt, error.fault, retry_after=error.retry_after)

    async def _report(
        self,
        registered: RegisteredAgent,
        attempt: Attempt,
        fault: Fault,
        *,
        refused: bool = False,
        retry_after: float = 0,
    ) -> CallResult:
        """Tell the agent's health of a call that went wrong. Returns what its breaker should make of it."""
        detail = attempt.detail if self.draft.logged else ""
        call = BadCall(fault, self.request.access.caller.id, detail, refused, after_tools=bool(self.part.calls))
        try_out = None
        if KINDS[registered.spec.kind].can_test_unasked:
            try_out = partial(registered.try_out, self.snapshot.granted(registered.spec.tools))
        failed = await self.hub.call_health.went_wrong(registered.spec, call, try_out)
        return CallResult(failed=True, retry_after=retry_after) if failed else CallResult()

    def _barred(self, registered: RegisteredAgent) -> str:
        if not self.request.access.reaches(registered.name):
            return "this caller may not use it"
        return "" if registered.spec.enabled else "it is disabled"

    async def _listen(
        self, registered: RegisteredAgent, permit: BreakerPermit, attempt: Attempt, idle: IdleTimeout
    ) -> None:
        spec = registered.spec
        # A pattern's id belongs to the agent that was named. Its stand-ins go by their own names.
        attempt.id = (self.request.agent if spec.name == self.part.intent.agent else "") or spec.name
        turn = self._turn(registered, attempt)
        proved = partial(self.hub.breakers.settle, spec, permit, CallResult(failed=False)) if permit.probe else None
        await run_agent(spec, self.hub.instances.use(registered, attempt.id), turn, self.writer, idle, proved)

    def _turn(self, registered: RegisteredAgent, attempt: Attempt) -> Turn:
        request, routable = self.request, self.snapshot.routable_for(self.request.access)
        # No user is behind the turn after an approval. A model that could ask again would do so for ever.
        denied = request.approval and request.approval.status != CallStatus.SUCCEEDED
        state = self.part.states[attempt.id] = self.memory.states.setdefault(attempt.id, {})
        # No remote protocol carries sampling parameters.
        self.part.report = TurnReport(ignored=list(request.parameters) if registered.remote else [])
        return Turn(
            text=self.part.text,
            history=(*self.memory.history, *self.draft.said_before(self.part)),
            conversation=self.draft.conversation,
            caller=request.access.caller,
            intent=self.part.intent.agent,
            committee={name: agent.description for name, agent in routable.items() if name != FALLBACK},
            instructions=request.instructions,
            parameters=request.parameters,
            approval=request.approval,
            usage=attempt.usage,
            tools=[] if denied else self.snapshot.granted(registered.spec.tools),
            call_tool=partial(self._call_tool, attempt),
            state=state,
            report=self.part.report,
        )

    async def _call_tool(self, attempt: Attempt, name: str, args: Any) -> Any:
        if len(self.part.calls) >= MAX_TOOL_CALLS:
            raise AgentError(Fault.RUNAWAY, f"more than {MAX_TOOL_CALLS} tool calls in one turn")
        draft = self.draft
        origin = CallOrigin(self.request.access, attempt.agent, draft.id, draft.conversation, attempt.id, draft.logged)
        # Judged by the rules of this moment, not by those that the request began with.
        with idle_timeout.current().paused():
            call = await self.hub.gate.call(self.hub.snapshot, origin, name, args, self.writer.show)
        self.writer.show(call)
        return call.unwrap()

    def _answered(self, registered: RegisteredAgent) -> None:
        intent = self.part.intent
        if self.part.approvals:
            self.part.outcome = Outcome.AWAITING_APPROVAL
            self.writer.say(registered.name, ("\n\n" if self.part.pieces else "") + notices.AWAITING_APPROVAL)
        elif registered.name != intent.agent:
            self.part.outcome = Outcome.REROUTED
        else:
            unmatched = registered.name == FALLBACK and intent.stage is not Stage.NAMED
            self.part.outcome = Outcome.UNMATCHED if unmatched else Outcome.ANSWERED

    def _ends_here(self, registered: RegisteredAgent, error: AgentError) -> bool:
        """Once an agent has said or done something, no stand-in may take over."""
        if self.part.approvals:
            self._answered(registered)
        elif self.part.pieces and error.fault is Fault.TRUNCATED:
            self._answered(registered)
            self.writer.end(self.part.outcome, registered.name, notices.TRUNCATED)
        elif any(call.acted for call in self.part.calls) or (
            registered.spec.side_effects and error.fault.may_have_acted
        ):
            self.writer.end(Outcome.FAILED, FALLBACK, notices.may_have_acted(registered.name))
        elif self.part.pieces:
            self.writer.end(Outcome.FAILED, registered.name, notices.CUT_OFF)
        else:
            return False
        return True

    def _give_up(self, errors: dict[str, AgentError | None]) -> None:
        """The chosen agent's own trouble is the one to report, whatever became of its stand-ins."""
        chosen = self.part.intent.agent
        if isinstance(error := errors[chosen], Unconfigured):
            return self.writer.end(Outcome.UNCONFIGURED, FALLBACK, notices.unconfigured(chosen, error.setting))
        needs_operator = self._needs_operator(chosen, error)
        if error and not needs_operator:
            if error.fault is Fault.TOO_LONG:
                return self.writer.end(Outcome.REFUSED, FALLBACK, notices.TOO_LONG)
            if error.fault in (Fault.REJECTED, Fault.TRUNCATED) and self.request.parameters:
                return self.writer.end(Outcome.REFUSED, FALLBACK, notices.BAD_PARAMETERS)
        self.part.retry_after = min(
            max(self.hub.breakers.wait(name), round(each.retry_after) if each else 0)
            for name, each in errors.items()
            if name == chosen
            or (not self._barred(self.snapshot.registered_agents[name]) and (not each or each.fault.counts))
        )
        if self.part.intent.stage is Stage.NAMED:  # the caller gets an error and not a reply
            why = "until an operator sees to it" if needs_operator else "right now"
            self.part.outcome, self.part.error = Outcome.UNAVAILABLE, f"{chosen} can't answer {why}."
            return None
        if needs_operator:
            return self.writer.end(Outcome.UNAVAILABLE, FALLBACK, notices.needs_operator(chosen))
        if error and error.fault is Fault.REJECTED:
            return self.writer.end(Outcome.UNAVAILABLE, FALLBACK, notices.rejected(chosen))
        return self.writer.end(Outcome.UNAVAILABLE, FALLBACK, notices.unavailable(chosen))

    def _needs_operator(self, agent: str, error: AgentError | None) -> bool:
        """Whether waiting will not help. With no `error`, the agent was skipped."""
        if error and not error.fault.is_ambiguous:
            return error.fault.is_permanent
        forced_open = self.hub.breakers.state(agent).status is BreakerStatus.FORCED_OPEN
        return forced_open or self.hub.call_health.is_permanently_down(agent)
