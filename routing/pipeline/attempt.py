"""One agent's attempt at one part of a message: its breaker, its turn, and what its result says of its health."""

import asyncio
import json
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from opentelemetry.trace import SpanKind

from agents.base import FALLBACK, Message, Turn, TurnReport
from agents.errors import AgentError, Fault, ProviderRefusal, Refusal
from agents.files import is_accepted
from agents.kinds.registry import KINDS
from agents.runtime.instances import InstancePool
from agents.runtime.registered import RegisteredAgent
from agents.support import telemetry
from agents.support.idle_timeout import IdleTimeout
from agents.support.secrets import loggable
from agents.support.text import jsonable
from agents.support.usage_reports import estimate_tokens
from agents.tool_errors import Denied
from agents.usage import CallUsage, Usage
from routing.breaker.breakers import BreakerPermit, Breakers
from routing.breaker.rules import CallResult
from routing.config.snapshot import Snapshot
from routing.conversations import privacy
from routing.conversations.memory import ConversationMemory
from routing.files.loader import FileLoader
from routing.gate.gate import Gate
from routing.gate.judge import CallOrigin
from routing.health.calls import BadCall, CallHealth
from routing.models import ToolCall
from routing.models.records import AttemptRecord, RouteRecord, UsageRecord
from routing.models.states import ApprovalStatus, CallStatus
from routing.pipeline.reply_writer import ReplyWriter
from routing.pipeline.run_agent import run_agent
from routing.spend.pricing import Pricing
from routing.spend.unpriced import UnpricedAgents

MAX_TOOL_CALLS = 100

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DispatchServices:
    breakers: Breakers
    call_health: CallHealth
    instances: InstancePool
    gate: Gate
    pricing: Pricing
    unpriced: UnpricedAgents
    files: FileLoader


class Attempt:
    def __init__(
        self,
        services: DispatchServices,
        snapshot: Snapshot,
        memory: ConversationMemory,
        writer: ReplyWriter,
        agent: RegisteredAgent,
    ) -> None:
        self._services = services
        self._snapshot = snapshot
        self._memory = memory
        self._writer = writer
        self._agent = agent
        self._draft = writer.draft
        self._part = writer.part
        self._request = writer.draft.request
        self._record = AttemptRecord(agent=agent.name)
        self._idle = IdleTimeout(agent.spec.timeout)
        self._task = asyncio.current_task()
        self._has_returned = False
        self._tool_calls = 0

    async def run(self, barred: str) -> bool:
        """True if the agent answered and False if it was skipped, as it is when `barred` says why. Raises a failure."""
        spec, record, breakers = self._agent.spec, self._record, self._services.breakers
        self._part.attempts.append(record)
        attributes = {
            telemetry.OPERATION: "invoke_agent",
            telemetry.AGENT: spec.name,
            telemetry.CONVERSATION: self._draft.conversation,
        }
        kind = SpanKind.CLIENT if self._agent.remote else SpanKind.INTERNAL
        with telemetry.step(f"invoke_agent {spec.name}", attributes, kind) as step:
            if not barred:
                # Waiting for room for its files comes before its breaker and its timeout.
                account = self._request.access.caller.account
                async with self._services.files.loaded(self._conversation(), spec.accepts, account) as conversation:
                    permit = await breakers.admit(spec)
                    if permit:
                        record.probe = permit.probe
                        await self._run_with_permit(permit, conversation, step)
                        return True
            record.result = "skipped"
            record.detail = barred or f"its breaker is {breakers.state(spec.name).status.replace('_', ' ')}"
            step.set({"hub.skipped": record.detail})
            return False

    def _conversation(self) -> list[Message]:
        """As far as this agent may see it, ending with the message to answer."""
        history = privacy.visible_to(self._agent.name, [*self._memory.history, *self._draft.said_before(self._part)])
        return [*history, Message("user", self._part.text, attached=self._request.files)]

    async def _run_with_permit(
        self, permit: BreakerPermit, conversation: Sequence[Message], step: telemetry.Step
    ) -> None:
        record, health = self._record, self._services.call_health
        result = CallResult()
        started = time.perf_counter()
        try:
            await self._take_turn(permit, conversation)
        except Refusal as refusal:
            record.result = "refused"
            record.detail = loggable(str(refusal.detail or refusal))
            result = await self._judge_refusal(refusal)
            raise
        except AgentError as error:
            record.result = error.fault.value
            record.detail = loggable(str(error))
            result = await self._judge_error(error)
            if result.failed:
                step.fail(error.fault)
            raise
        except asyncio.CancelledError:
            await health.abandoned(record.agent, self._idle.silent_seconds, mid_reply=bool(self._part.pieces))
            raise
        else:
            record.result = "answered"
            result = CallResult(failed=False)
            await health.answered(record.agent, self._idle.longest_silence)
        finally:
            record.ms = round((time.perf_counter() - started) * 1000, 2)
            step.set({"hub.result": record.result})
            if self._draft.logged:
                step.set_content(self._part.text, self._part.pieces)
            await self._services.breakers.settle(self._agent.spec, permit, result)

    async def _take_turn(self, permit: BreakerPermit, conversation: Sequence[Message]) -> None:
        spec, record = self._agent.spec, self._record
        record.id = spec.name
        # A pattern's id belongs to the agent that was named. Its stand-ins go by their own names.
        if self._part.agent_id and spec.name == self._part.intent.agent:
            record.id = self._part.agent_id
        on_proved = None
        if permit.probe:
            on_proved = partial(self._services.breakers.settle, spec, permit, CallResult(failed=False))
        turn = self._new_turn(conversation)
        instance = self._services.instances.use(self._agent, record.id)
        is_undeclared = self._agent.remote and spec.side_effects is None
        self._part.agent_acted = bool(spec.side_effects) or is_undeclared
        finished = False
        try:
            await run_agent(spec, instance, turn, self._writer, self._idle, on_proved)
            finished = True
        except AgentError as error:
            may_have_acted = error.is_unanswered if is_undeclared else error.fault.may_have_acted
            self._part.agent_acted &= may_have_acted or bool(self._part.pieces)
            raise
        finally:
            self._has_returned = True
            # Copies, and only of what can be stored: nothing that an agent hands back may lose the decision.
            record.usage = self._priced(turn, stopped=not finished)
            self._part.states[record.id] = _storable_state(spec.name, turn.state)

    def _priced(self, turn: Turn, *, stopped: bool) -> UsageRecord:
        """Of an agent that has reported nothing, the hub can count only the text that went in and came out."""
        usage = turn.usage
        may_cost = self._agent.remote or self._agent.spec.price
        if may_cost and self._part.pieces and not usage.calls():
            tokens = estimate_tokens(turn.text), estimate_tokens(self._part.response)
            usage.add_call(CallUsage(*tokens, estimated=True, stopped=stopped))
        name = self._agent.name
        self._services.unpriced.note(name, self._snapshot.models_without_price.get(name), usage)
        return self._services.pricing.price(name, usage)

    def _new_turn(self, conversation: Sequence[Message]) -> Turn:
        request = self._request
        routable = self._snapshot.routable_for(request.access)
        tools = self._snapshot.granted(self._agent.spec.tools)
        # No user is behind the turn after an approval. A model that could ask again would do so for ever.
        approval = self._part.approval
        if approval and approval.status != CallStatus.SUCCEEDED:
            tools = []
        if request.continues:  # nor does anyone ask for more than words
            tools = []
        name, private = self._agent.name, self._snapshot.private
        self._part.private_to |= private & {name}
        pending = [
            each.as_pending()
            for each in self._memory.pending
            if each.status == ApprovalStatus.PENDING and privacy.may_see(name, privacy.call_mark(each.call, private))
        ]
        self._part.report = TurnReport()
        if self._agent.remote:  # no remote protocol carries sampling parameters
            self._part.report.ignored.extend(request.parameters)
        return Turn(
            text=conversation[-1].text,
            files=conversation[-1].files,
            history=tuple(conversation[:-1]),
            conversation=self._draft.conversation,
            caller=request.access.caller,
            intent=self._part.intent.agent,
            committee={name: agent.description for name, agent in routable.items() if name != FALLBACK},
            instructions=request.instructions,
            parameters=request.parameters,
            approval=approval,
            pending=pending,
            usage=Usage(),
            tools=tools,
            call_tool=self._call_tool,
            state=self._memory.states.setdefault(self._record.id, {}),
            report=self._part.report,
        )

    async def _call_tool(self, name: str, args: Any) -> Any:
        """A turn is a lease on the gate. It ends with a timeout or a stop, even if the agent's code goes on."""
        self._tool_calls += 1
        if self._request.continues:
            raise Denied("a reply that is only being continued can call no tool")
        if self._tool_calls > MAX_TOOL_CALLS:
            raise AgentError(Fault.RUNAWAY, f"more than {MAX_TOOL_CALLS} tool calls in one turn")
        origin = CallOrigin(
            self._request.access,
            agent=self._agent.name,
            decision=self._draft.id,
            conversation=self._draft.conversation,
            agent_id=self._record.id,
            logged=self._draft.logged,
            route=self._route(),
            turn_has_ended=self._has_ended,
        )
        if self._has_ended():  # the refusal is audited, and is no part of the reply
            return (await self._services.gate.call(origin, name, args)).unwrap()
        with self._idle.paused():
            call = await self._services.gate.call(origin, name, args, self._writer.show)
        self._writer.show(call)
        await self._hand_over_files(call)
        return call.unwrap()

    def _has_ended(self) -> bool:
        return self._has_returned or self._idle.expired or bool(self._task and self._task.cancelling())

    async def _hand_over_files(self, call: ToolCall) -> None:
        for record in call.files:
            if is_accepted(record.media_type, self._agent.spec.accepts):
                file = await self._services.files.store.read(record.info())
                self._part.report.tool_files += filter(None, [file])

    def _route(self) -> RouteRecord:
        """After an approval it is still the first request's, so that a yes releases one call and no more."""
        intent = self._part.intent
        route = self._part.route or RouteRecord(
            stage=intent.stage.value, confidence=intent.confidence, inferred=intent.inferred
        )
        return route.model_copy(update={"private_to": sorted(self._part.private_to)})

    async def _judge_refusal(self, refusal: Refusal) -> CallResult:
        if isinstance(refusal, ProviderRefusal):
            return await self._report(Fault.REJECTED, refused=True)
        await self._services.call_health.answered(self._agent.name, self._idle.longest_silence)
        return CallResult()

    async def _judge_error(self, error: AgentError) -> CallResult:
        """One caller must not open the breaker for all."""
        fault = error.fault
        if fault is Fault.NOT_FOUND and self._record.id != self._agent.name:  # a pattern's id is the caller's choice
            return CallResult()
        if fault is Fault.TRUNCATED and self._part.pieces:
            await self._services.call_health.answered(self._agent.name, self._idle.longest_silence)
            return CallResult()
        if not (fault.counts or fault.is_ambiguous):
            return CallResult()
        detail = self._record.detail if self._draft.logged else "not logged"
        logger.warning("%s failed (%s): %s", self._agent.name, fault, detail)
        # A provider may have no credit for this caller's token limit, or no endpoint for their format.
        if fault in (Fault.NO_CREDIT, Fault.NOT_FOUND) and self._request.parameters and not self._agent.remote:
            fault = Fault.REJECTED
        return await self._report(fault, retry_after=error.retry_after)

    async def _report(self, fault: Fault, *, refused: bool = False, retry_after: float = 0) -> CallResult:
        """Tell the agent's health of a call that went wrong. Returns what its breaker should make of it."""
        spec = self._agent.spec
        detail = self._record.detail if self._draft.logged else ""
        call = BadCall(fault, self._request.access.caller.id, detail, refused, after_tools=bool(self._part.calls))
        try_out = None
        if KINDS[spec.kind].can_test_unasked:
            try_out = partial(self._agent.try_out, self._snapshot.granted(spec.tools))
        if await self._services.call_health.went_wrong(spec, call, try_out):
            return CallResult(failed=True, retry_after=retry_after)
        return CallResult()


def _storable_state(agent: str, state: dict[str, Any]) -> dict[str, Any]:
    stored = {}
    for key, value in list(state.items()):
        try:
            entry = jsonable({key: value})
            json.dumps(entry)  # a number may still be too long to write
        except Exception as error:  # a value's own methods can raise anything
            logger.warning("%s put a value in turn.state that is not JSON (%s)", agent, type(error).__name__)
        else:
            stored.update(entry)
    return stored
