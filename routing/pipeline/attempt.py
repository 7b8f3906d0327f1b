"""An attempt is one agent's try at one part: it builds what the agent is given, runs it, and records what it used."""

import asyncio
import json
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from opentelemetry.trace import SpanKind

from agents.base import FALLBACK, Message, Turn, TurnReport
from agents.errors import AgentError, Fault, Refusal
from agents.files import is_accepted
from agents.marks import Marks
from agents.support import telemetry
from agents.support.idle_timeout import IdleTimeout
from agents.support.secrets import loggable
from agents.support.text import jsonable
from agents.support.usage_reports import estimate_tokens
from agents.tool_errors import Denied
from agents.usage import CallUsage, Usage
from routing.errors import MaskingFailed
from routing.gate.judge import CallOrigin
from routing.marks import outside, storing
from routing.models import ToolCall
from routing.models.records import AttemptRecord, RouteRecord, UsageRecord
from routing.models.states import CallStatus
from routing.pipeline.briefing import Briefing
from routing.pipeline.health_watch import HealthWatch
from routing.pipeline.reply_writer import ReplyWriter
from routing.pipeline.run_agent import run_agent

MAX_TOOL_CALLS = 100

logger = logging.getLogger(__name__)


class Attempt:
    def __init__(self, briefing: Briefing, writer: ReplyWriter) -> None:
        self._briefing = briefing
        self._writer = writer
        self._admission = admission = briefing.admission
        self._planned = briefing.planned
        self._agent = briefing.agent
        self._services = admission.services
        self._snapshot = admission.snapshot
        self._request = admission.request
        self._draft = admission.draft
        self._part = writer.part
        self._record = AttemptRecord(agent=briefing.agent.name)
        self._idle = IdleTimeout(briefing.agent.spec.timeout)
        self._task = asyncio.current_task()
        self._has_returned = False
        self._tool_calls = 0
        may_call_client = briefing.agent.kind.calls_model and not admission.request.continues
        self._client_tools = admission.draft.plan.client_tools if may_call_client else ()
        self._given: Sequence[Message] = ()
        # For each step of a model's: the marks of all that it had been given when it chose that step's calls.
        self._marks_by_step: dict[int, Marks] = {}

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
                messages = await self._briefing.messages()
                async with self._services.file_loader.loaded(messages, spec.accepts, account) as loaded:
                    self._given = await self._briefing.with_files_masked(loaded)
                    permit = await breakers.admit(spec)
                    if permit:
                        # Whatever the agent says or calls from here on carries the marks of all that it is given.
                        self._part.marks = self._part.marks.join(self._briefing.marks(messages))
                        watch = HealthWatch(self._admission, self._agent, permit, self._part, record, self._idle)
                        async with watch.judging(span):
                            await self._take_turn(self._new_turn(), watch, span)
                        return True
            record.result = "skipped"
            record.detail = barred or f"its breaker is {breakers.state(spec.name).status.replace('_', ' ')}"
            span.set({"hub.skipped": record.detail})
            return False

    def _new_turn(self) -> Turn:
        request, part, briefing, messages = self._request, self._part, self._briefing, self._given
        self._record.id = briefing.agent_id
        part.report = TurnReport()
        if self._agent.remote:  # no remote protocol carries sampling parameters
            part.report.ignored.extend(request.parameters)
        if request.client_tools and not self._client_tools:
            part.report.ignored.append("tools")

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
            instructions=briefing.as_it_may_read(self._draft.plan.instructions),
            parameters=briefing.as_it_may_read(self._draft.plan.parameters),
            approval=follows.for_agent() if follows else None,
            pending=[each.as_pending() for each in briefing.waiting_calls],
            usage=Usage(),
            tools=tools,
            client_tools=self._client_tools,
            call_tool=self._call_tool,
            state=briefing.memory.states.setdefault(self._record.id, {}),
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
            has_replied = part.pieces or part.files or record.result == "refused"
            if self._agent.remote and not spec.trusted and has_replied:
                part.marks = part.marks.join(Marks.from_source(spec.name))
            await self._describe(span)

    async def _describe(self, span: telemetry.Step) -> None:
        part, secrets = self._part, self._draft.secrets
        span.set({"hub.result": self._record.result})
        span.set_sources(outside.sources_of(part.marks))
        if telemetry.captures_content() and storing.may_store(part.marks):
            with suppress(MaskingFailed):
                span.set_content(self._planned.text, await secrets.run(len(part.response), secrets.mask, part.response))

    def _priced(self, turn: Turn, *, stopped: bool) -> UsageRecord:
        """Price the turn. Of an agent that has reported nothing, only the text that went in and came out counts."""
        name, usage = self._agent.name, turn.usage
        may_cost = self._agent.remote or self._agent.spec.price
        if may_cost and (self._part.pieces or self._part.forwarded_calls) and not usage.calls():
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
            marks=self._marks_of_next_call(),
            by_model=self._agent.kind.calls_model,
            trace=partial(self._briefing.trace, self._given),
            secrets=self._draft.secrets,
            client_tools=[tool.hub_name for tool in self._client_tools if self._agent.spec.client_tools],
            route=self._route(),
            turn_has_ended=self._has_ended,
        )
        if self._has_ended():  # the refusal is audited, and is no part of the reply
            return (await self._services.gate.call(origin, name, args)).unwrap()
        with self._idle.paused():
            call = await self._services.gate.call(origin, name, args, self._writer.show)
        self._writer.show(call)
        self._part.marks = self._part.marks.join(self._snapshot.marks_of(call))
        if self._draft.secrets.failure:
            raise self._draft.secrets.failure
        await self._hand_over_files(call)
        result = call.unwrap()
        return self._briefing.as_it_may_read(call.result) if self._agent.kind.calls_model else result

    def _marks_of_next_call(self) -> Marks:
        """A model chooses all the calls of one step before it sees the result of any. Code sees each at once."""
        if not self._agent.kind.calls_model:
            return self._part.marks
        return self._marks_by_step.setdefault(self._part.report.steps, self._part.marks)

    def _has_ended(self) -> bool:
        return self._has_returned or self._idle.expired or bool(self._task and self._task.cancelling())

    async def _hand_over_files(self, call: ToolCall) -> None:
        for record in call.files:
            if is_accepted(record.media_type, self._agent.spec.accepts):
                file = await self._services.files.read(record.info())
                self._part.marks = self._part.marks.join(Marks.from_source(outside.FILE))
                self._part.report.tool_files += await self._briefing.files([file] if file else [])

    def _route(self) -> RouteRecord:
        """Return how the request came to its agent. A decided call does not change that, so a yes frees only one."""
        follows, intent = self._planned.follows, self._planned.intent
        earlier_calls = [follows.call] if follows else self._planned.results
        first_route = earlier_calls[0].route if earlier_calls else None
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
