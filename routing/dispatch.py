"""Gets one part of a message answered: by the chosen agent, or else down its chain of stand-ins."""

import logging
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from opentelemetry.trace import SpanKind

from agents import notices, silence, telemetry
from agents.base import FALLBACK, Turn
from agents.errors import AgentError, Fault, Refusal, Unconfigured
from agents.members import Member
from agents.secrets import loggable
from agents.text import storable
from routing.breaker.board import Permit
from routing.breaker.rules import Result
from routing.classify.intent import Stage
from routing.gate.judge import Origin
from routing.gate.states import CallStatus
from routing.listen import listen
from routing.memory import Memory
from routing.outcome import Outcome
from routing.record import Attempt
from routing.runtime import Runtime
from routing.snapshot import Snapshot
from routing.voice import Voice

MAX_TOOL_CALLS = 100

logger = logging.getLogger(__name__)


@dataclass
class Dispatch:
    hub: Runtime
    snapshot: Snapshot
    memory: Memory
    voice: Voice

    def __post_init__(self) -> None:
        self.record, self.part, self.request = self.voice.record, self.voice.part, self.voice.record.request

    async def run(self) -> None:
        errors: dict[str, AgentError | None] = {}
        for member in self.snapshot.chain(self.part.intent.agent):
            try:
                if await self._attempt(member):
                    return self._answered(member)
                errors[member.name] = None
            except Refusal as refusal:
                ran = notices.already_ran([call.tool for call in self.part.calls if call.acted])
                return self.voice.end(Outcome.REFUSED, member.name, storable(str(refusal)) + ran)
            except AgentError as error:
                if self._ends_here(member, error):
                    return None
                errors[member.name] = error
        return self._give_up(errors)

    async def _attempt(self, member: Member) -> bool:
        """True if the agent answered and False if it was skipped. A failure is raised."""
        spec, attempt = member.spec, Attempt(member.name)
        self.part.attempts.append(attempt)
        attributes = {
            telemetry.OPERATION: "invoke_agent",
            telemetry.AGENT: spec.name,
            telemetry.CONVERSATION: self.record.conversation,
        }
        kind = SpanKind.CLIENT if member.remote else SpanKind.INTERNAL
        with telemetry.step(f"invoke_agent {spec.name}", attributes, kind) as step:
            barred = self._barred(member)
            permit = None if barred else await self.hub.breakers.admit(spec)
            if not permit:
                breaker = self.hub.breakers.state(spec.name).status.replace("_", " ")
                attempt.result, attempt.detail = "skipped", barred or f"its breaker is {breaker}"
                step.set({"hub.skipped": attempt.detail})
                return False

            attempt.probe, result, started = permit.probe, Result(), time.perf_counter()
            try:
                await self._listen(member, permit, attempt)
            except Refusal as refusal:
                attempt.result, attempt.detail = "refused", loggable(refusal.detail or str(refusal))
                raise
            except AgentError as error:
                attempt.result, attempt.detail = error.fault.value, loggable(str(error))
                # A pattern's id is the caller's choice, and one caller must not open the breaker for all.
                if error.fault.counts and not (error.fault is Fault.NOT_FOUND and attempt.id != spec.name):
                    result = Result(failed=True, retry_after=error.retry_after)
                    step.fail(error.fault)
                    detail = attempt.detail if self.record.logged else "not logged"
                    logger.warning("%s failed (%s): %s", spec.name, attempt.result, detail)
                raise
            else:
                attempt.result, result = "answered", Result(failed=False)
                return True
            finally:
                attempt.ms = round((time.perf_counter() - started) * 1000, 2)
                step.set({"hub.result": attempt.result})
                if self.record.logged:
                    step.set_content(self.part.text, self.part.pieces)
                await self.hub.breakers.settle(spec, permit, result)

    def _barred(self, member: Member) -> str:
        if not self.request.access.reaches(member.name):
            return "this caller may not use it"
        return "" if member.spec.enabled else "it is disabled"

    async def _listen(self, member: Member, permit: Permit, attempt: Attempt) -> None:
        spec = member.spec
        # A pattern's id belongs to the agent that was named. Its stand-ins go by their own names.
        attempt.id = (self.request.agent if spec.name == self.part.intent.agent else "") or spec.name
        turn = self._turn(member, attempt)
        proved = partial(self.hub.breakers.settle, spec, permit, Result(failed=False)) if permit.probe else None
        await listen(spec, self.hub.instances.use(member, attempt.id), turn, self.voice, proved)

    def _turn(self, member: Member, attempt: Attempt) -> Turn:
        request, routable = self.request, self.snapshot.routable_for(self.request.access)
        # No user is behind the turn after an approval. A model that could ask again would do so for ever.
        denied = request.approval and request.approval.status != CallStatus.SUCCEEDED
        state = self.part.states[attempt.id] = self.memory.states.setdefault(attempt.id, {})
        return Turn(
            text=self.part.text,
            history=(*self.memory.history, *self.record.said_before(self.part)),
            conversation=self.record.conversation,
            caller=request.access.caller,
            intent=self.part.intent.agent,
            committee={name: agent.description for name, agent in routable.items() if name != FALLBACK},
            instructions=request.instructions,
            parameters=request.parameters,
            approval=request.approval,
            usage=attempt.usage,
            tools=[] if denied else self.snapshot.granted(member.spec.tools),
            call_tool=partial(self._call_tool, attempt),
            state=state,
        )

    async def _call_tool(self, attempt: Attempt, name: str, args: Any) -> Any:
        if len(self.part.calls) >= MAX_TOOL_CALLS:
            raise AgentError(Fault.RUNAWAY, f"more than {MAX_TOOL_CALLS} tool calls in one turn")
        record = self.record
        origin = Origin(self.request.access, attempt.agent, record.id, record.conversation, attempt.id, record.logged)
        # Judged by the rules of this moment, not by those that the request began with.
        with silence.current().paused():
            call = await self.hub.gate.call(self.hub.snapshot, origin, name, args, self.voice.show)
        self.voice.show(call)
        return call.unwrap()

    def _answered(self, member: Member) -> None:
        intent = self.part.intent
        if self.part.approvals:
            self.part.outcome = Outcome.AWAITING_APPROVAL
            self.voice.say(member.name, ("\n\n" if self.part.pieces else "") + notices.AWAITING_APPROVAL)
        elif member.name != intent.agent:
            self.part.outcome = Outcome.REROUTED
        else:
            unmatched = member.name == FALLBACK and intent.stage is not Stage.NAMED
            self.part.outcome = Outcome.UNMATCHED if unmatched else Outcome.ANSWERED

    def _ends_here(self, member: Member, error: AgentError) -> bool:
        """Once an agent has said or done something, no stand-in may take over."""
        if self.part.approvals:
            self._answered(member)
        elif self.part.pieces and error.fault is Fault.TRUNCATED:
            self._answered(member)
            self.voice.end(self.part.outcome, member.name, notices.TRUNCATED)
        elif any(call.acted for call in self.part.calls) or (member.spec.side_effects and error.fault.may_have_acted):
            self.voice.end(Outcome.FAILED, FALLBACK, notices.may_have_acted(member.name))
        elif self.part.pieces:
            self.voice.end(Outcome.FAILED, member.name, notices.CUT_OFF)
        else:
            return False
        return True

    def _give_up(self, errors: dict[str, AgentError | None]) -> None:
        """The chosen agent's own trouble is the one to report, whatever became of its stand-ins."""
        chosen = self.part.intent.agent
        if isinstance(error := errors[chosen], Unconfigured):
            return self.voice.end(Outcome.UNCONFIGURED, FALLBACK, notices.unconfigured(chosen, error.setting))
        if error and error.fault is Fault.TOO_LONG:
            return self.voice.end(Outcome.REFUSED, FALLBACK, notices.TOO_LONG)
        if error and error.fault in (Fault.REJECTED, Fault.TRUNCATED) and self.request.parameters:
            return self.voice.end(Outcome.REFUSED, FALLBACK, notices.BAD_PARAMETERS)
        self.part.retry_after = min(
            max(self.hub.breakers.wait(name), round(each.retry_after) if each else 0)
            for name, each in errors.items()
            if name == chosen or (not self._barred(self.snapshot.members[name]) and (not each or each.fault.counts))
        )
        if self.part.intent.stage is Stage.NAMED:  # the caller gets an error and not a reply
            self.part.outcome, self.part.error = Outcome.UNAVAILABLE, f"{chosen} can't answer right now."
            return None
        return self.voice.end(Outcome.UNAVAILABLE, FALLBACK, notices.unavailable(chosen))
