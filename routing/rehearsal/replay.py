"""This replays one case: the agent's ordinary reply, to a turn that is built from the record."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any, cast

from agents.base import CONTINUE, HAND_OVER, Caller, Message, Turn, TurnReport
from agents.client_tools import is_client_tool
from agents.errors import AgentError, Fault, HandOver, ProviderRefusal, Refusal
from agents.files import is_accepted
from agents.kinds.llm.tool_calls import OfferedTools
from agents.marks import Marks
from agents.runtime.registered import RegisteredAgent
from agents.support.idle_timeout import IdleTimeout
from agents.support.json_values import member
from agents.support.secrets import loggable
from agents.support.text import excerpt, storable
from agents.usage import Usage
from routing.classify.intent import Stage
from routing.config import colleagues
from routing.config.snapshot import Snapshot
from routing.gate.json_size import cut_json
from routing.gate.judge import MAX_ARGUMENT_CHARS, CallOrigin, consultable
from routing.marks import outside, showing
from routing.marks.masking import Secrets
from routing.models import ToolCall
from routing.models.rehearsal import CaseResult, Ending, RehearsedCall
from routing.models.states import GateVerdict
from routing.pipeline.hand_over import MAX_HAND_OVERS, why_not_receive
from routing.pipeline.run_agent import MAX_REPLY_CHARS, TIMEOUTS_PER_REPLY
from routing.rehearsal.calls import AskedCall, CallReader, changed_actions
from routing.rehearsal.cases import Case
from routing.rehearsal.recorded_calls import RecordedCalls, has_result, result_of
from routing.rehearsal.verdicts import StandingPlaceholders, verdict_on
from routing.runtime.services import Services
from routing.transcripts.model_calls import given_again


class _Ended(Exception):
    """This ends the turn at a call that the record has no result for."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Replay:
    def __init__(self, services: Services, snapshot: Snapshot, agent: RegisteredAgent, case: Case) -> None:
        self.usage = Usage()
        self._services = services
        self._snapshot = snapshot
        self._agent = agent
        self._case = case
        self._recorded = recorded = case.turn
        self._report = TurnReport()
        self._secrets = Secrets(threads=services.detector_threads)
        self._reader = CallReader(snapshot, (each for step in recorded.steps for each in step.tools.items()))
        self._record = RecordedCalls(recorded, self._reader)
        self._first_marks = recorded.record.marks.join(*(message.marks for message in recorded.given_history))
        # The marks of each result that has been given, with the step that asked for it.
        self._results_marks: list[tuple[int, Marks]] = []
        self._has_acted = False
        # By step and receiver: why a hand-over was not made.
        self._obstacles: dict[tuple[int, str], str] = {}

    async def run(self, caller: Caller, before_model_call: Callable[[], Awaitable[None]]) -> CaseResult:
        """Return how the case went, masked. To the provider, it is `caller` who is asking."""
        given = await given_again(self._recorded, self._agent.spec.accepts, self._services.file_loader)
        turn = replace(self._turn(given), caller=caller, before_model_call=before_model_call)
        ending, error = Ending.ANSWERED, ""
        try:
            await self._reply(turn)
        except _Ended as ended:
            ending = ended.ending
        except HandOver:
            ending = Ending.HANDED_OVER
        except Refusal as refusal:
            ending = Ending.FAILED if isinstance(refusal, ProviderRefusal) else Ending.REFUSED
            error = str(refusal.detail or refusal)
        except AgentError as failure:
            ending, error = Ending.FAILED, f"{failure.fault.replace('_', ' ')}: {failure}"
        return await self._secrets.run(MAX_REPLY_CHARS, self._result, ending, error)

    def _turn(self, given: Sequence[Message]) -> Turn:
        snapshot, spec, first_step = self._snapshot, self._agent.spec, self._recorded.steps[0]
        turn = Turn(
            text=given[-1].text,
            files=given[-1].files,
            history=tuple(given[:-1]),
            instructions=first_step.instructions,
            parameters=first_step.client_parameters,
            client_tools=first_step.client_tools,
            pending=self._recorded.pending,
            usage=self.usage,
            report=self._report,
            call_tool=self._call_tool,
            hands_over_to=self._receivers(),
            why_not_hand_over=self._why_not_hand_over,
        )
        if self._was_denied_tools():
            return turn
        consults = consultable(snapshot, spec.name, self._case.access, self._first_marks)
        return replace(turn, tools=snapshot.granted(spec.tools), consults=consults)

    def _was_denied_tools(self) -> bool:
        """Return whether the hub itself began the turn and offered it no tools, as after a call that was rejected."""
        own_tools = [tool for tool in self._recorded.steps[0].tools if tool != HAND_OVER and not is_client_tool(tool)]
        message = self._recorded.message
        return not own_tools and (message.text == CONTINUE or not message.typed)

    async def _reply(self, turn: Turn) -> None:
        """Let the agent reply within its usual limits. Its words are read from the reports of its model's calls."""
        spec = self._agent.spec
        idle, size, has_replied = IdleTimeout(spec.timeout), 0, False
        pieces = cast(AsyncGenerator[object], self._agent.build(spec.name).reply(turn))
        try:
            async with asyncio.timeout(TIMEOUTS_PER_REPLY * spec.timeout), idle.watch(), aclosing(pieces):
                async for piece in pieces:
                    idle.reset()
                    if isinstance(piece, str):
                        size += len(piece)
                        piece = piece.strip()
                    has_replied = has_replied or bool(piece)
                    if size > MAX_REPLY_CHARS:
                        raise AgentError(Fault.OVERSIZED, f"the reply is longer than {MAX_REPLY_CHARS:,} characters")
        except TimeoutError:
            why = f"silent for {spec.timeout:g} s" if idle.expired else "the reply went on for too long"
            raise AgentError(Fault.TIMEOUT, why) from None
        if not has_replied:
            raise AgentError(Fault.BAD_REPLY, "the reply was empty")

    async def _call_tool(self, tool: str, args: Any) -> Any:
        step = self._report.steps
        call = self._reader.read(step, tool, cut_json(args, MAX_ARGUMENT_CHARS))
        recorded = self._record.take(call)
        if not recorded:
            raise _Ended(Ending.NEW_ACTION if call.is_action else Ending.NEW_READ)
        if not has_result(recorded):
            raise _Ended(Ending.NO_RESULT)
        if recorded.row:
            await self._take_up(step, recorded.row)
        return result_of(recorded)

    async def _take_up(self, step: int, row: ToolCall) -> None:
        """Take on the marks and the files of a recorded result."""
        snapshot = self._snapshot
        # The row's own marks have all that the recorded turn had read by then, which this one may not have.
        if not row.consulted:
            row.marks = self._first_marks
        self._results_marks.append((step, snapshot.marks_of(row)))
        if row.has_reached_tool and row.tool in snapshot.tools and snapshot.tools[row.tool].side_effects:
            self._has_acted = True
        for record in row.files:
            if is_accepted(record.media_type, self._agent.spec.accepts):
                self._results_marks.append((step, Marks.from_source(outside.FILE)))
                file = await self._services.files.read(record.info())
                if file:
                    masked = await self._secrets.run(len(file.data), self._secrets.mask_file, file)
                    self._report.tool_files.append(masked)

    def _marks_before(self, step: int) -> Marks:
        """Return the marks of all that the model had been given when it chose the calls of this step."""
        return self._first_marks.join(*(marks for at, marks in self._results_marks if at < step))

    def _receivers(self) -> dict[str, str]:
        """Return the description of each agent that the message could be handed over to."""
        decision, position = self._case.decision, self._recorded.record.part
        so_far = decision.parts[: position + 1]
        hand_overs = sum(part.stage == Stage.HAND_OVER for part in so_far)
        if hand_overs >= MAX_HAND_OVERS or self._recorded.message.text == CONTINUE:
            return {}
        start = max(start for start in decision.requests if start <= position)
        tried = [attempt.agent for part in so_far[start:] for attempt in part.attempts]
        have_had_it = tried[: tried.index(self._agent.name)]
        return {
            each.name: each.description
            for each in colleagues.receivers(self._snapshot, self._agent.spec, self._case.access)
            if each.name not in have_had_it and showing.may_see(each.name, self._first_marks)
        }

    def _why_not_hand_over(self, receiver: str) -> str:
        step = self._report.steps
        if receiver not in self._receivers():
            obstacle = "that agent cannot be given this message"
        elif self._has_acted or not self._recorded.message.typed:
            obstacle = "work on it has already begun"
        else:
            obstacle = why_not_receive(self._snapshot.agents[receiver], (), self._marks_before(step + 1))
        self._obstacles[step, receiver] = obstacle
        return obstacle

    def _result(self, ending: Ending, error: str) -> CaseResult:
        mask, reports = self._secrets.mask, self._report.model_calls
        asked = []
        for report in reports:
            offered = OfferedTools.of(report.tools)
            for call in report.calls:
                tool = excerpt(mask(storable(offered.tool_for(call.name))), 200)
                asked.append(self._reader.read(report.step, tool, mask(cut_json(call.args, MAX_ARGUMENT_CHARS))))
        return CaseResult(
            ending=ending,
            response=mask(storable("\n\n".join(report.text for report in reports if report.text))),
            error=mask(storable(loggable(error))),
            calls=[self._judged(call) for call in asked],
            changes=changed_actions(self._record.asked, asked, ending),
            ms=sum(report.ms for report in reports),
        )

    def _judged(self, call: AskedCall) -> RehearsedCall:
        verdict: str
        if call.tool == HAND_OVER and HAND_OVER not in self._snapshot.tools:
            receiver = str(member(call.args, "agent") or "")
            obstacle = self._obstacles.get((call.step, receiver))
            if obstacle is None:  # another call of its step ended the case first
                obstacle = self._why_not_hand_over(receiver)
            verdict, why = GateVerdict.ALLOWED.value, ""
            if obstacle:
                verdict, why = GateVerdict.DENIED.value, f"Not handed over, because {obstacle}."
        else:
            verdict, why = verdict_on(self._snapshot, self._origin(call.step), call.tool, call.args)
        return RehearsedCall(tool=call.tool, args=call.args, verdict=verdict, why=self._secrets.mask(storable(why)))

    def _origin(self, step: int) -> CallOrigin:
        client_tools = self._recorded.steps[0].client_tools if self._agent.spec.client_tools else ()
        return CallOrigin(
            self._case.access,
            agent=self._agent.name,
            marks=self._marks_before(step),
            by_model=True,
            secrets=StandingPlaceholders(),
            client_tools=[tool.hub_name for tool in client_tools],
            route=self._recorded.route,
        )
