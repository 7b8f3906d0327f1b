"""The one gate. Every tool call is judged and recorded here, and only then run."""

import asyncio
import copy
import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from django import db

from agents.support import database, telemetry
from agents.support.resources import Resources
from agents.support.text import excerpt, storable
from agents.tools.registry import RegisteredTool
from routing.config.live import LiveConfig
from routing.config.snapshot import Snapshot
from routing.errors import DatabaseDown
from routing.files.store import FileOwner, FileStore
from routing.gate import audit
from routing.gate.connections import look_up_asker
from routing.gate.json_size import cut_json, json_length
from routing.gate.judge import (
    ACCESS_LOST,
    MAX_ARGUMENT_CHARS,
    TURN_ENDED,
    CallOrigin,
    Judgement,
    StartConsultation,
    is_quick,
    judge,
)
from routing.gate.run_tool import new_lease, run_tool, see_through
from routing.marks import outside, storing
from routing.marks.held import HeldAnswers
from routing.marks.masking import Secrets
from routing.models import ToolCall
from routing.models.states import CallStatus, GateVerdict
from routing.policies.approvers import describe
from routing.support.ids import new_id
from routing.support.tasks import BackgroundTasks

logger = logging.getLogger(__name__)

_STATUS_AFTER = {
    GateVerdict.ALLOWED: CallStatus.RUNNING,
    GateVerdict.NEEDS_APPROVAL: CallStatus.WAITING,
    GateVerdict.UNCONFIRMED: CallStatus.WAITING,
}
_NO_FAILURES = (CallStatus.SUCCEEDED, CallStatus.WAITING, CallStatus.FORWARDED, CallStatus.CONFIRMED)


class Gate:
    def __init__(
        self,
        config: LiveConfig,
        background: BackgroundTasks,
        resources: Resources,
        file_store: FileStore,
        held: HeldAnswers,
        on_approval: Callable[[ToolCall], None],
        on_ended: Callable[[ToolCall], None],
    ) -> None:
        self._config = config
        self._background = background
        self._resources = resources
        self._file_store = file_store
        self._held = held
        self._on_approval = on_approval
        self._on_ended = on_ended

    async def call(
        self, origin: CallOrigin, name: str, args: Any, watch: Callable[[ToolCall], None] | None = None
    ) -> ToolCall:
        """`watch` sees the call once it is judged. A call that has begun is finished even if its caller goes."""
        async with origin.judging:
            snapshot = self._config.snapshot  # the rules of this moment, and not those that the request began with
            call, judgement = await _judge_by_size(snapshot, origin, name, args)
        is_hubs_tool = not (call.status == CallStatus.REFUSED or call.is_for_client or call.consulted)
        tool = snapshot.tools[name] if is_hubs_tool else None
        call.acted = bool(tool and tool.side_effects and call.status == CallStatus.RUNNING)
        if watch:
            watch(call)
        await asyncio.shield(self._background.start(self._pass(call, origin, tool, judgement)))
        return call

    async def run_approved(self, call: ToolCall, tool: RegisteredTool | None, secrets: Secrets) -> None:
        """Run an approved call that is stored as running. With no `tool`, only trace and announce how it stands."""
        call.acted = bool(tool and tool.side_effects)
        call.marks = self._config.snapshot.marks_of(call)
        with self._resources.active(), self._traced(call):
            if tool:
                await self._run(call, tool, secrets, self._held)

    async def consult_after_yes(self, call: ToolCall, secrets: Secrets, start: StartConsultation) -> None:
        """Make a consultation that has been confirmed. Only a turn can, since it has the decision and the budget."""

        async def run() -> None:
            call.status, call.error, call.lease = CallStatus.RUNNING, "", new_lease()
            with self._traced(call):
                await self._background.write(partial(audit.record_start, call))
                await self._consult(call, secrets, start, self._held)

        await asyncio.shield(self._background.start(run()))

    async def _pass(
        self, call: ToolCall, origin: CallOrigin, tool: RegisteredTool | None, judgement: Judgement
    ) -> None:
        with self._traced(call) as step:
            call.trace_id = step.trace_id
            await _record(call, origin, tool, judgement)
            if tool and call.status == CallStatus.RUNNING:
                await self._run(call, tool, origin.secrets, None)
            elif origin.start_consultation and call.status == CallStatus.RUNNING:
                await self._consult(call, origin.secrets, origin.start_consultation, None)
            elif call.status == CallStatus.WAITING:
                self._on_approval(call)

    async def _run(self, call: ToolCall, tool: RegisteredTool, secrets: Secrets, held: HeldAnswers | None) -> None:
        owner = FileOwner(call.owner, call.conversation)
        keep_file = partial(self._file_store.add_to, call.files, owner=owner, marks=call.marks)
        await run_tool(call, tool, keep_file, secrets, self._background, held)

    async def _consult(
        self, call: ToolCall, secrets: Secrets, start: StartConsultation, held: HeldAnswers | None
    ) -> None:
        await see_through(call, start(call), secrets, self._background, held)
        await self._background.write(partial(audit.record_marks, call))

    @contextmanager
    def _traced(self, call: ToolCall) -> Iterator[telemetry.Step]:
        # A name that is no tool's may be any text, and a step's name is stored whatever `log_text` says.
        name = call.tool
        if not call.is_known_tool:
            name = "(client)" if call.is_for_client else "(unknown)"
        attributes = {telemetry.OPERATION: "execute_tool", telemetry.TOOL: name, telemetry.TOOL_CALL: str(call.id)}
        with telemetry.step(f"execute_tool {name}", attributes) as step:
            try:
                yield step
                if telemetry.captures_content() and storing.may_store(call.marks):
                    step.capture_storable(_span_content(call))
            finally:
                step.set({"hub.verdict": str(call.verdict), "hub.status": str(call.status), "hub.policy": call.policy})
                step.set_sources(outside.sources_of(call.marks))
                self._on_ended(call)
                if call.status not in _NO_FAILURES:
                    step.fail(call.verdict if call.status == CallStatus.REFUSED else call.status)


def _span_content(call: ToolCall) -> dict[str, Any]:
    """Return the call's masked arguments, and its result if it has one yet."""
    content = {telemetry.TOOL_ARGUMENTS: call.args}
    if call.status == CallStatus.SUCCEEDED:
        content[telemetry.TOOL_RESULT] = call.result
    elif call.status not in _NO_FAILURES:
        content[telemetry.TOOL_RESULT] = {"error": call.error}
    return content


async def _record(call: ToolCall, origin: CallOrigin, tool: RegisteredTool | None, judgement: Judgement) -> None:
    given_up = threading.Event()
    try:
        may_be_revoked = call.status != CallStatus.REFUSED and origin.agent and origin.access.revocable
        if may_be_revoked and not await database.run_with_timeout(audit.still_has_access, origin):
            refuse(call, ACCESS_LOST)
        if tool and tool.account_at and call.status == CallStatus.WAITING:  # nobody decides on what cannot run
            asker = await database.run_with_timeout(look_up_asker, call, tool)
            if isinstance(asker, Judgement):
                refuse(call, asker)
        if call.status == CallStatus.WAITING:
            schema = tool.schema if tool else {}
            await database.run_with_timeout(audit.record_waiting_call, call, origin, schema, judgement, given_up)
        else:
            await database.run_with_timeout(audit.record_call, call, origin, given_up)
    except db.Error as error:
        given_up.set()
        call.status = CallStatus.FAILED
        call.error = audit.UNRECORDED
        call.acted = False
        logger.error("A call to %s could not be recorded: %s", call.tool, error)
        raise DatabaseDown from error


async def _judge_by_size(snapshot: Snapshot, origin: CallOrigin, name: str, args: Any) -> tuple[ToolCall, Judgement]:
    """Judge the call on the event loop if that is quick, and otherwise on a thread."""
    secrets = origin.secrets
    if is_quick(snapshot, name, args) and not (secrets.may_block or outside.sources_of(origin.marks)):
        return _judged(snapshot, origin, name, args)
    call, judgement = await secrets.run(MAX_ARGUMENT_CHARS, _judged_apart, snapshot, origin, name, args)
    if call.status != CallStatus.REFUSED and origin.turn_has_ended():
        refuse(call, TURN_ENDED)
    return call, judgement


def _judged(snapshot: Snapshot, origin: CallOrigin, name: str, args: Any) -> tuple[ToolCall, Judgement]:
    """Judge the call by its real values, and return it with those masked, as it is stored and shown."""
    secrets = origin.secrets
    with suppress(RecursionError):  # what is too long or too deep is refused as it is
        if secrets.known and json_length(args, MAX_ARGUMENT_CHARS) <= MAX_ARGUMENT_CHARS:
            args = _with_real_values(snapshot, name, args, secrets)
    judgement = judge(snapshot, origin, name, args)
    call = _draft(origin, name, args, judgement)
    if call.consulted:  # the question is a message to that agent
        call.marks = call.marks.join(snapshot.logging_of([call.consulted]))
    call.real_args = call.args
    call.args = secrets.mask(call.args)
    call.error, call.detail = secrets.mask([call.error, call.detail])
    if not call.is_known_tool:
        call.tool = secrets.mask(call.tool)[:200]
    call.secrets = secrets.known
    call.who_decides = describe(judgement.requirements)
    if call.status == CallStatus.WAITING and origin.by_model and outside.sources_of(origin.marks):
        judgement = replace(judgement, found_in=origin.trace(call.args))
    return call, judgement


def _with_real_values(snapshot: Snapshot, name: str, args: Any, secrets: Secrets) -> Any:
    """Restore the arguments. A placeholder is text, even where the tool takes the number that it stands for."""
    real = secrets.restore(args)
    if name not in snapshot.tools or not isinstance(args, dict):
        return real
    for argument, value in args.items():
        if snapshot.tools[name].takes_number(argument) and isinstance(value, str) and value in secrets.known:
            with suppress(ValueError):
                real[argument] = int(re.sub(r"[\s.-]", "", real[argument]))
    return real


def _judged_apart(snapshot: Snapshot, origin: CallOrigin, name: str, args: Any) -> tuple[ToolCall, Judgement]:
    """Judge a copy of the arguments, since this runs on a thread while the agent's other tasks go on."""
    with suppress(Exception):  # what cannot be copied is not JSON, and is refused as such
        if json_length(args, MAX_ARGUMENT_CHARS) <= MAX_ARGUMENT_CHARS:
            args = copy.deepcopy(args)
    return _judged(snapshot, origin, name, args)


def _draft(origin: CallOrigin, name: str, args: Any, judgement: Judgement) -> ToolCall:
    caller, status = origin.access.caller, _STATUS_AFTER.get(judgement.verdict, CallStatus.REFUSED)
    if status is CallStatus.RUNNING and name in origin.client_tools:
        status = CallStatus.FORWARDED
    return ToolCall(
        id=new_id(),
        decision=origin.decision,
        conversation=origin.conversation,
        agent=origin.agent,
        agent_id=origin.agent_id,
        caller=caller.name,
        user=caller.user,
        owner=caller.id,
        tool=excerpt(storable(str(name)), 200),
        consulted=judgement.consulted,
        turn=origin.access.turn.pk if origin.access.turn else None,
        route=origin.route,
        marks=origin.marks,
        args=cut_json(args, MAX_ARGUMENT_CHARS),  # a copy: the agent cannot change what was judged
        verdict=judgement.verdict,
        policy=judgement.policy,
        status=status,
        error=storable(judgement.message),
        detail=storable(judgement.detail),
        lease=new_lease() if status is CallStatus.RUNNING else None,
    )


def refuse(call: ToolCall, judgement: Judgement) -> None:
    """Mark as refused a call that the gate had let through, after a second look."""
    call.status = CallStatus.REFUSED
    call.verdict = judgement.verdict
    call.policy = judgement.policy
    call.error = judgement.message
    call.acted = False
    call.lease = None
