"""An agent's tool calls go to the gate with all that is known of its turn, and stop working when that turn ends."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from agents.base import Message
from agents.client_tools import ClientTool
from agents.errors import AgentError, Fault
from agents.files import is_accepted
from agents.marks import Marks
from agents.support import database
from agents.support.idle_timeout import IdleTimeout
from agents.tool_errors import Denied
from agents.tools.registry import RegisteredTool
from routing.access import turn_tokens
from routing.access.turn_tokens import MAX_TOOL_CALLS
from routing.classify.intent import Stage
from routing.gate import remote_calls
from routing.gate.judge import CallOrigin, StartConsultation, consultable
from routing.marks import outside
from routing.models import ToolCall, TurnToken
from routing.models.records import RouteRecord
from routing.models.states import CallStatus
from routing.pipeline.briefing import Briefing
from routing.pipeline.reply_writer import ReplyWriter
from routing.support.ids import new_id


class TurnCalls:
    def __init__(
        self,
        briefing: Briefing,
        writer: ReplyWriter,
        idle: IdleTimeout,
        given: Sequence[Message],
        start_consultation: StartConsultation | None,
    ) -> None:
        self._briefing = briefing
        self._writer = writer
        self._idle = idle
        self._given = given
        self._start_consultation = start_consultation
        self._admission = admission = briefing.admission
        self._planned = briefing.planned
        self._agent = briefing.agent
        self._services = admission.services
        self._snapshot = admission.snapshot
        self._request = admission.request
        self._draft = admission.draft
        self._part = writer.part
        self._is_consulted = briefing.planned.intent.stage is Stage.CONSULT
        self._task = asyncio.current_task()
        self._has_returned = False
        self._count = 0
        self._judging = asyncio.Lock()
        # For each step of a model's: the marks of all that it had been given when it chose that step's calls.
        self._marks_by_step: dict[int, Marks] = {}

    @property
    def tools(self) -> list[RegisteredTool]:
        """Return those that the agent is offered."""
        if not self._is_offered_tools:
            return []
        granted = self._snapshot.granted(self._agent.spec.tools)
        return [tool for tool in granted if not (tool.side_effects and self._is_consulted)]

    @property
    def client_tools(self) -> Sequence[ClientTool]:
        may_call_client = self._agent.kind.calls_model and not self._request.continues
        return self._draft.plan.client_tools if may_call_client else ()

    @property
    def consults(self) -> dict[str, str]:
        if self._is_consulted or not self._is_offered_tools:
            return {}
        return consultable(self._snapshot, self._agent.name, self._request.access, self._part.marks)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[str]:
        """Let the agent make calls for the length of the block. Yield the token for that, if it is remote."""
        token = self._new_token() if self._agent.remote and self.tools else None
        try:
            yield await self._issue(token) if token else ""
        finally:
            self._has_returned = True
            if token:
                await self._take_back(token)

    async def call(self, name: str, args: Any) -> Any:
        """Pass a call to the gate. A turn ends with a timeout or a stop, even if the agent's code goes on."""
        self._count += 1
        if self._request.continues:
            raise Denied("a reply that is only being continued can call no tool")
        if self._count > MAX_TOOL_CALLS:
            raise AgentError(Fault.RUNAWAY, f"more than {MAX_TOOL_CALLS} tool calls in one turn")
        origin = self._origin()
        if self._has_ended():  # the refusal is audited, and is no part of the reply
            return (await self._services.gate.call(origin, name, args)).unwrap()
        with self._idle.paused():
            call = await self._services.gate.call(origin, name, args, self._writer.show)
        self._take_up(call)
        if self._draft.secrets.failure:
            raise self._draft.secrets.failure
        await self._pass_on_files(call)
        result = call.unwrap()
        return self._briefing.as_it_may_read(call.result) if self._agent.kind.calls_model else result

    @property
    def _is_offered_tools(self) -> bool:
        """No user is behind the turn after a call that came to nothing, and a model might ask again for ever."""
        follows = self._planned.follows
        return not (self._request.continues or (follows and follows.call.status != CallStatus.SUCCEEDED))

    def _origin(self) -> CallOrigin:
        return CallOrigin(
            self._request.access,
            agent=self._agent.name,
            decision=self._draft.id,
            conversation=self._draft.conversation,
            agent_id=self._briefing.agent_id,
            marks=self._marks_of_next_call(),
            by_model=self._agent.kind.calls_model or self._planned.is_from_model,
            trace=partial(self._briefing.trace, self._given),
            secrets=self._draft.secrets,
            client_tools=[tool.hub_name for tool in self.client_tools if self._agent.spec.client_tools],
            route=self.route(),
            turn_has_ended=self._has_ended,
            is_consulted=self._is_consulted,
            start_consultation=self._start_consultation,
            judging=self._judging,
        )

    def _marks_of_next_call(self) -> Marks:
        """A model chooses all the calls of one step before it sees the result of any. Code sees each at once."""
        if not self._agent.kind.calls_model:
            return self._part.marks
        return self._marks_by_step.setdefault(self._part.report.steps, self._part.marks)

    def _has_ended(self) -> bool:
        return self._has_returned or self._idle.expired or bool(self._task and self._task.cancelling())

    def _take_up(self, call: ToolCall) -> None:
        self._writer.show(call)
        self._part.marks = self._part.marks.join(self._snapshot.marks_of(call))

    async def _pass_on_files(self, call: ToolCall) -> None:
        for record in call.files:
            if is_accepted(record.media_type, self._agent.spec.accepts):
                file = await self._services.files.read(record.info())
                self._part.marks = self._part.marks.join(Marks.from_source(outside.FILE))
                self._part.report.tool_files += await self._briefing.files([file] if file else [])

    def route(self) -> RouteRecord:
        """Return how the request came to its agent. A decided call does not change that, so a yes frees only one."""
        follows, intent = self._planned.follows, self._planned.intent
        earlier_calls = [follows.call] if follows else self._planned.results
        first_route = earlier_calls[0].route if earlier_calls else None
        return first_route or RouteRecord(
            stage=intent.stage.value, confidence=intent.confidence, inferred=intent.inferred
        )

    def _new_token(self) -> TurnToken:
        return TurnToken(
            id=new_id(),
            decision=self._draft.id,
            owner=self._request.access.caller.id,
            conversation=self._draft.conversation,
            agent=self._agent.name,
            agent_id=self._briefing.agent_id,
            marks=self._part.marks,
            route=self.route(),
            is_consulted=self._is_consulted,
        )

    async def _issue(self, token: TurnToken) -> str:
        await self._admission.place.join_queue()
        if self._agent.spec.trusted and not self._is_consulted:
            read = await database.run_with_timeout(remote_calls.read_earlier, token, self._snapshot)
            token.marks = self._part.marks = self._part.marks.join(read)
        return await database.run_with_timeout(turn_tokens.issue, token)

    async def _take_back(self, token: TurnToken) -> None:
        """End the token, and make the calls that came with it the part's own."""
        try:
            calls = await database.run_with_timeout(remote_calls.end_turn, token, self._snapshot)
        except BaseException:  # after a stop or an outage, nobody knows what it has read or done
            self._part.marks = self._part.marks.join(Marks.from_source(self._agent.name))
            self._part.agent_acted = True
            raise
        for call in calls:
            self._part.calls.append(call)
            self._take_up(call)
