"""An attempt is one agent's try at one part: it builds what the agent is given, runs it, and records what it used."""

import asyncio
import json
import logging
import time
from collections.abc import Sequence
from typing import Any

from opentelemetry.trace import SpanKind

from agents.base import FALLBACK, Message, Turn, TurnReport
from agents.errors import AgentError, Fault, Refusal
from agents.files import is_accepted
from agents.runtime.registered import RegisteredAgent
from agents.support import telemetry
from agents.support.idle_timeout import IdleTimeout
from agents.support.secrets import loggable
from agents.support.text import jsonable
from agents.support.usage_reports import estimate_tokens
from agents.tool_errors import Denied
from agents.usage import CallUsage, Usage
from routing.conversations.memory import ConversationMemory
from routing.gate.judge import CallOrigin
from routing.marks import showing, storing
from routing.models import Approval, ToolCall
from routing.models.records import AttemptRecord, RouteRecord, UsageRecord
from routing.models.states import CallStatus
from routing.pipeline.admit import Admission
from routing.pipeline.health_watch import HealthWatch
from routing.pipeline.reply_writer import ReplyWriter
from routing.pipeline.run_agent import run_agent
from routing.request.plan import PlannedPart

MAX_TOOL_CALLS = 100

logger = logging.getLogger(__name__)


class Attempt:
    def __init__(
        self,
        admission: Admission,
        memory: ConversationMemory,
        planned: PlannedPart,
        writer: ReplyWriter,
        agent: RegisteredAgent,
    ) -> None:
        self._admission = admission
        self._memory = memory
        self._planned = planned
        self._writer = writer
        self._agent = agent
        self._services = admission.services
        self._snapshot = admission.snapshot
        self._request = admission.request
        self._draft = admission.draft
        self._part = writer.part
        self._record = AttemptRecord(agent=agent.name)
        self._idle = IdleTimeout(agent.spec.timeout)
        self._task = asyncio.current_task()
        self._has_returned = False
        self._tool_calls = 0

    async def run(self, barred: str) -> bool:
        """Return True if the agent answered and False if it was skipped, as when it is `barred`. Raise a failure."""
        spec, record, breakers = self._agent.spec, self._record, self._services.breakers
        self._part.attempts.append(record)
        attributes = {
            telemetry.OPERATION: "invoke_agent",
            telemetry.AGENT: spec.name,
            telemetry.CONVERSATION: self._draft.conversation,
        }
        kind = SpanKind.CLIENT if self._agent.remote else SpanKind.INTERNAL
        with telemetry.step(f"invoke_agent {spec.name}", attributes, kind) as span:
            if not barred:
                # Waiting for room for its files comes before its breaker and its timeout.
                account = self._request.access.caller.account
                async with self._services.file_loader.loaded(self._messages(), spec.accepts, account) as messages:
                    permit = await breakers.admit(spec)
                    if permit:
                        watch = HealthWatch(self._admission, self._agent, permit, self._part, record, self._idle)
                        async with watch.judging(span):
                            await self._take_turn(self._new_turn(messages), watch, span)
                        return True
            record.result = "skipped"
            record.detail = barred or f"its breaker is {breakers.state(spec.name).status.replace('_', ' ')}"
            span.set({"hub.skipped": record.detail})
            return False

    def _messages(self) -> list[Message]:
        """Return the conversation as far as this agent may see it, ending with the message to answer."""
        earlier = [*self._memory.history, *self._draft.plan.told, *self._draft.said_before(self._part)]
        message = Message("user", self._planned.text, marks=self._planned.marks, attached=self._request.files)
        return [*showing.for_agent(self._agent.name, earlier), message]

    def _waiting_calls(self) -> list[Approval]:
        """Return those of the conversation that this agent may see."""
        waiting = [each for each in self._memory.pending if each.pk not in self._draft.plan.settled]
        return [each for each in waiting if showing.may_see(self._agent.name, self._snapshot.marks_of(each.call))]

    def _new_turn(self, messages: Sequence[Message]) -> Turn:
        """Build all that the agent is given. Whatever it says or calls from here on carries the marks of that."""
        request, part, name = self._request, self._part, self._agent.name
        waiting = self._waiting_calls()
        part.marks = part.marks.join(
            self._snapshot.audience_of({name, part.intent.agent}),
            self._memory.marks,
            *(message.marks for message in messages),
            *(self._snapshot.marks_of(each.call) for each in waiting),
        )

        # A pattern's id belongs to the agent that was named. Its stand-ins go by their own names.
        is_chosen = name == part.intent.agent
        self._record.id = (is_chosen and self._planned.agent_id) or name
        part.report = TurnReport()
        if self._agent.remote:  # no remote protocol carries sampling parameters
            part.report.ignored.extend(request.parameters)

        follows = self._planned.follows
        tools = self._snapshot.granted(self._agent.spec.tools)
        # No user is behind the turn after a call that came to nothing. A model that could ask again would never stop.
        if request.continues or (follows and follows.call.status != CallStatus.SUCCEEDED):
            tools = []
        routable = self._snapshot.routable_for(request.access)
        return Turn(
            text=messages[-1].text,
            files=messages[-1].files,
            history=tuple(messages[:-1]),
            conversation=self._draft.conversation,
            caller=request.access.caller,
            intent=part.intent.agent,
            committee={each.name: each.description for each in routable.values() if each.name != FALLBACK},
            instructions=request.instructions,
            parameters=request.parameters,
            approval=follows.for_agent() if follows else None,
            pending=[each.as_pending() for each in waiting],
            usage=Usage(),
            tools=tools,
            call_tool=self._call_tool,
            state=self._memory.states.setdefault(self._record.id, {}),
            report=part.report,
        )

    async def _take_turn(self, turn: Turn, watch: HealthWatch, span: telemetry.Step) -> None:
        spec, record, part = self._agent.spec, self._record, self._part
        is_undeclared = self._agent.remote and spec.side_effects is None
        part.agent_acted = bool(spec.side_effects) or is_undeclared
        instance = self._services.instances.use(self._agent, record.id)
        started = time.perf_counter()
        try:
            await run_agent(spec, instance, turn, self._writer, self._idle, watch.has_kept_talking)
            record.result = "answered"
        except Refusal as refusal:
            record.result = "refused"
            record.detail = loggable(str(refusal.detail or refusal))
            raise
        except AgentError as error:
            record.result = error.fault.value
            record.detail = loggable(str(error))
            may_have_acted = error.is_unanswered if is_undeclared else error.fault.may_have_acted
            part.agent_acted &= may_have_acted or bool(part.pieces)
            raise
        finally:
            self._has_returned = True
            record.ms = round((time.perf_counter() - started) * 1000, 2)
            # Copies, and only of what can be stored: nothing that an agent hands back may lose the decision.
            record.usage = self._priced(turn, stopped=record.result != "answered")
            part.states[record.id] = _storable_state(spec.name, turn.state)
            span.set({"hub.result": record.result})
            if storing.may_store(part.marks):
                span.set_content(self._planned.text, part.pieces)

    def _priced(self, turn: Turn, *, stopped: bool) -> UsageRecord:
        """Price the turn. Of an agent that has reported nothing, only the text that went in and came out counts."""
        name, usage = self._agent.name, turn.usage
        may_cost = self._agent.remote or self._agent.spec.price
        if may_cost and self._part.pieces and not usage.calls():
            tokens = estimate_tokens(turn.text), estimate_tokens(self._part.response)
            usage.add_call(CallUsage(*tokens, estimated=True, stopped=stopped))
        self._services.unpriced.note(name, self._snapshot.models_without_price.get(name), usage)
        return self._services.pricing.price(name, usage)

    async def _call_tool(self, name: str, args: Any) -> Any:
        """Pass a call to the gate. A turn ends with a timeout or a stop, even if the agent's code goes on."""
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
            marks=self._part.marks,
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
                file = await self._services.files.read(record.info())
                self._part.report.tool_files += filter(None, [file])

    def _route(self) -> RouteRecord:
        """Return how the request came to its agent. A decided call does not change that, so a yes frees only one."""
        follows, intent = self._planned.follows, self._planned.intent
        first_route = follows.call.route if follows else None
        return first_route or RouteRecord(
            stage=intent.stage.value, confidence=intent.confidence, inferred=intent.inferred
        )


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
