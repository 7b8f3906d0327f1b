"""An attempt is one agent's try at one part: it builds what the agent is given, runs it, and records what it used."""

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from opentelemetry.trace import SpanKind

from agents.base import FALLBACK, Message, Turn, TurnReport
from agents.errors import AgentError, HandOver, Refusal
from agents.marks import Marks
from agents.support import telemetry
from agents.support.idle_timeout import IdleTimeout
from agents.support.secrets import loggable
from agents.support.text import excerpt, jsonable
from agents.support.usage_reports import estimate_tokens
from agents.usage import CallUsage, Usage
from routing.gate.judge import StartConsultation
from routing.marks import outside
from routing.models.records import AttemptRecord, UsageRecord
from routing.pipeline.briefing import Briefing
from routing.pipeline.hand_over import HandOvers
from routing.pipeline.health_watch import Watch, watch_over
from routing.pipeline.reply_writer import ReplyWriter
from routing.pipeline.run_agent import require_reply, run_agent
from routing.pipeline.turn_calls import TurnCalls
from routing.request import notices
from routing.request.model_turn import ModelTurn

logger = logging.getLogger(__name__)


class Attempt:
    def __init__(self, briefing: Briefing, writer: ReplyWriter, start_consultation: StartConsultation | None) -> None:
        self._briefing = briefing
        self._writer = writer
        self._start_consultation = start_consultation
        self._admission = admission = briefing.admission
        self._planned = briefing.planned
        self._agent = briefing.agent
        self._services = admission.services
        self._snapshot = admission.snapshot
        self._request = admission.request
        self._draft = admission.draft
        self._part = writer.part
        self._record = AttemptRecord(agent=briefing.agent.name, candidate=briefing.agent.version)
        self._idle = IdleTimeout(briefing.agent.spec.timeout)
        self._hand_overs = HandOvers(briefing)

    async def run(self, barred: str) -> bool:
        """Return True if the agent answered and False if it was skipped, as when it is `barred`. Raise a failure."""
        spec, record, breakers = self._agent.spec, self._record, self._services.breakers
        self._part.attempts.append(record)
        attributes = {
            telemetry.OPERATION: "invoke_agent",
            telemetry.AGENT: spec.name,
            telemetry.CONVERSATION: self._draft.conversation,
        }
        if self._agent.is_candidate:
            attributes["hub.candidate"] = self._agent.version
        kind = SpanKind.CLIENT if self._agent.remote else SpanKind.INTERNAL
        with telemetry.step(f"invoke_agent {spec.name}", attributes, kind) as span:
            if not barred and await self._run_if_permitted(span):
                return True
            record.result = "skipped"
            record.detail = barred or f"its breaker is {breakers.state(spec.name).status.replace('_', ' ')}"
            span.set({"hub.skipped": record.detail})
            return False

    async def _run_if_permitted(self, span: telemetry.Step) -> bool:
        """Waiting for room for its files comes before its breaker and its timeout."""
        briefing, part, account = self._briefing, self._part, self._request.access.caller.account
        conversation = await briefing.conversation()
        messages = briefing.as_shown(conversation)
        async with self._services.file_loader.loaded(messages, self._agent.spec.accepts, account) as loaded:
            given = await briefing.with_files_masked(loaded)
            watch = await watch_over(self._admission, self._agent, part, self._record, self._idle)
            if not watch:
                return False
            # Whatever the agent says or calls from here on carries the marks of all that it is given.
            part.marks = part.marks.join(briefing.marks(messages))
            async with watch.judging(span):
                calls = TurnCalls(briefing, self._writer, self._idle, given, self._start_consultation)
                turn = self._new_turn(given, calls)
                if self._agent.kind.calls_model:
                    self._note_for_transcript(conversation, turn, calls)
                await self._take_turn(turn, calls, watch, span)
        return True

    def _note_for_transcript(self, conversation: Sequence[Message], turn: Turn, calls: TurnCalls) -> None:
        *history, message = conversation
        plan, marks, reports = self._draft.plan, self._part.marks, turn.report.model_calls
        noted = ModelTurn(self._agent, plan, history, message, turn.pending, marks, calls.route(), reports)
        self._part.model_turns.append(noted)

    async def _take_turn(self, turn: Turn, calls: TurnCalls, watch: Watch, span: telemetry.Step) -> None:
        spec, record, part = self._agent.spec, self._record, self._part
        is_undeclared = self._agent.remote and spec.side_effects is None
        started = time.perf_counter()
        try:
            async with calls.open() as token:
                part.agent_acted = bool(spec.side_effects) or is_undeclared
                await self._run(replace(turn, token=token) if token else turn, watch)
            require_reply(turn, self._writer)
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
            record.ms = round((time.perf_counter() - started) * 1000, 2)
            part.progress = ""
            # Copies, and only of what can be stored: nothing that an agent hands back may lose the decision.
            record.usage = self._priced(turn, stopped=record.result != "answered")
            part.states[record.id] = _storable_state(spec.name, turn.state)
            has_replied = part.pieces or part.files or record.result == "refused"
            if self._agent.remote and not spec.trusted and has_replied:
                part.marks = part.marks.join(Marks.from_source(spec.name))
            self._describe(span)

    def _new_turn(self, given: Sequence[Message], calls: TurnCalls) -> Turn:
        request, part, briefing = self._request, self._part, self._briefing
        self._record.id = briefing.agent_id
        part.report = TurnReport()
        if self._agent.remote:  # no remote protocol carries sampling parameters
            part.report.ignored.extend(request.parameters)
        if request.client_tools and not calls.client_tools:
            part.report.ignored.append("tools")

        follows = self._planned.follows
        routable = self._snapshot.routable_for(request.access)
        return Turn(
            text=given[-1].text,
            files=given[-1].files,
            history=tuple(given[:-1]),
            conversation=self._draft.conversation,
            caller=request.access.caller,
            intent=part.intent.agent,
            committee={each.name: each.description for each in routable.values() if each.name != FALLBACK},
            instructions=briefing.as_it_may_read(self._draft.plan.instructions),
            parameters=briefing.as_it_may_read(self._draft.plan.parameters),
            approval=follows.for_agent() if follows else None,
            pending=[each.as_pending() for each in briefing.waiting_calls],
            usage=Usage(),
            tools=calls.tools,
            client_tools=calls.client_tools,
            call_tool=calls.call,
            consults=calls.consults,
            hands_over_to=self._hand_overs.offered(),
            why_not_hand_over=self._hand_overs.obstacle,
            state=briefing.memory.states.setdefault(self._record.id, {}),
            report=part.report,
        )

    async def _run(self, turn: Turn, watch: Watch) -> None:
        instance = self._services.instances.use(self._agent, self._record.id)
        try:
            await run_agent(self._agent.spec, instance, turn, self._writer, self._idle, watch.has_kept_talking)
        except HandOver as hand_over:
            receiver = str(hand_over.agent)
            obstacle = self._hand_overs.obstacle(receiver)
            if not obstacle:
                self._hand_overs.make(receiver)
            elif not self._part.approvals:
                detail = f"not handed over to {excerpt(receiver, 64)}: {obstacle}"
                raise Refusal(notices.not_handed_over(obstacle), detail=detail) from None

    def _describe(self, span: telemetry.Step) -> None:
        part = self._part
        span.set({"hub.result": self._record.result})
        if part.handed_to:
            span.set({"hub.handed_to": part.handed_to.intent.agent})
        span.set_sources(outside.sources_of(part.marks))
        if telemetry.captures_content():
            is_whole = self._record.result == "answered"
            span.capture(telemetry.exchange_content(self._planned.text, part.response, is_whole=is_whole))

    def _priced(self, turn: Turn, *, stopped: bool) -> UsageRecord:
        """Price the turn. Of an agent that has reported nothing, only the text that went in and came out counts."""
        name, usage = self._agent.priced_as, turn.usage
        may_cost = self._agent.remote or self._agent.spec.price
        if may_cost and (self._part.pieces or self._part.forwarded_calls) and not usage.calls():
            tokens = estimate_tokens(turn.text), estimate_tokens(self._part.response)
            usage.add_call(CallUsage(*tokens, estimated=True, stopped=stopped))
        self._services.unpriced.note(name, self._snapshot.models_without_price.get(name), usage)
        return self._services.pricing.price(name, usage)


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
