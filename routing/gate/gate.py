"""The one gate. Every tool call is judged and recorded here, and only then run."""

import asyncio
import copy
import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from django import db
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agents.errors import Refusal
from agents.support import database, telemetry
from agents.support.resources import Resources
from agents.support.secrets import loggable
from agents.support.text import excerpt, jsonable, storable
from agents.tool_errors import NotRun, ToolFailed, UnknownResult
from agents.tools.asker import Asker, current_asker
from agents.tools.registry import RegisteredTool
from routing.config.live import LiveConfig
from routing.errors import DatabaseDown
from routing.gate.judge import MAX_ARGUMENT_CHARS, CallOrigin, Judgement, judge
from routing.models import Approval, ToolCall
from routing.models.states import CallStatus, GateVerdict
from routing.support.ids import new_id
from routing.support.tasks import BackgroundTasks

MAX_RESULT_CHARS = 50_000
LEASE_SECONDS = 6

logger = logging.getLogger(__name__)

_UNRECORDED = "it could not be recorded, so it was not run"
_STATUS_AFTER = {GateVerdict.ALLOWED: CallStatus.RUNNING, GateVerdict.NEEDS_APPROVAL: CallStatus.WAITING}


def new_lease() -> datetime:
    return timezone.now() + timedelta(seconds=LEASE_SECONDS)


class Gate:
    def __init__(
        self,
        config: LiveConfig,
        background: BackgroundTasks,
        resources: Resources,
        on_approval: Callable[[ToolCall], None],
        on_ended: Callable[[ToolCall], None],
    ) -> None:
        self._config = config
        self._background = background
        self._resources = resources
        self._on_approval = on_approval
        self._on_ended = on_ended

    async def call(
        self, origin: CallOrigin, name: str, args: Any, watch: Callable[[ToolCall], None] | None = None
    ) -> ToolCall:
        """`watch` sees the call once it is judged. A call that has begun is finished even if its caller goes."""
        snapshot = self._config.snapshot  # the rules of this moment, and not those that the request began with
        call = _draft(origin, name, args, judge(snapshot, origin, name, args))
        tool = snapshot.tools[name] if call.verdict == GateVerdict.ALLOWED else None
        call.acted = bool(tool and tool.side_effects)
        # Staff have to see what they approve.
        call.logged = (origin.logged and settings.HUB_LOG_TEXT) or call.status == CallStatus.WAITING
        if watch:
            watch(call)
        await asyncio.shield(self._background.start(self._pass(call, tool)))
        return call

    async def run_approved(self, call: ToolCall, tool: RegisteredTool | None) -> None:
        """For a call that is stored as running, or with no `tool` as refused after all."""
        with self._resources.active(), self._traced(call):
            if tool:
                await _run(call, tool)

    async def _pass(self, call: ToolCall, tool: RegisteredTool | None) -> None:
        with self._traced(call) as step:
            call.trace_id = step.trace_id
            given_up = threading.Event()
            try:
                await database.run_with_timeout(_insert, call.as_stored(), given_up)
            except db.Error as error:
                given_up.set()
                call.status, call.acted, call.error = CallStatus.FAILED, False, _UNRECORDED
                logger.error("A call to %s could not be recorded: %s", call.tool, error)
                raise DatabaseDown from error
            if tool:
                await _run(call, tool)
            elif call.status == CallStatus.WAITING:
                self._on_approval(call)

    @contextmanager
    def _traced(self, call: ToolCall) -> Iterator[telemetry.Step]:
        # A name that is no tool's may be any text, and a step's name is stored whatever `log_text` says.
        name = call.tool if call.is_known_tool else "(unknown)"
        attributes = {telemetry.OPERATION: "execute_tool", telemetry.TOOL: name, telemetry.TOOL_CALL: str(call.id)}
        with telemetry.step(f"execute_tool {name}", attributes) as step:
            try:
                yield step
            finally:
                step.set({"hub.verdict": str(call.verdict), "hub.status": str(call.status), "hub.policy": call.policy})
                self._on_ended(call)
                if call.status not in (CallStatus.SUCCEEDED, CallStatus.WAITING):
                    step.fail(call.verdict if call.status == CallStatus.REFUSED else call.status)


def _draft(origin: CallOrigin, name: str, args: Any, judgement: Judgement) -> ToolCall:
    caller, status = origin.access.caller, _STATUS_AFTER.get(judgement.verdict, CallStatus.REFUSED)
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
        args=_bounded(args, MAX_ARGUMENT_CHARS),  # a copy: the agent cannot change what was judged
        verdict=judgement.verdict,
        policy=judgement.policy,
        status=status,
        error=storable(judgement.message),
        detail=storable(judgement.detail),
        lease=new_lease() if status is CallStatus.RUNNING else None,
    )


def _insert(call: ToolCall, given_up: threading.Event) -> None:
    """A write that was held up may land after its caller was told to try again. Nobody must then approve it."""
    with transaction.atomic():
        call.save(force_insert=True)
        if call.status == CallStatus.WAITING:
            expires = call.created + timedelta(seconds=settings.HUB_APPROVAL_SECONDS)
            Approval.objects.create(call=call, expires=expires)
    if given_up.is_set():
        Approval.objects.filter(pk=call.pk).delete()
        ToolCall.objects.filter(pk=call.pk).update(status=CallStatus.FAILED, error=_UNRECORDED, lease=None)


async def _run(call: ToolCall, tool: RegisteredTool) -> None:
    started, running = time.perf_counter(), asyncio.create_task(_invoke(call, tool))
    while not (await asyncio.wait([running], timeout=LEASE_SECONDS / 3))[0]:
        with suppress(db.Error):
            await database.run_with_timeout(ToolCall.objects.filter(pk=call.pk).update, lease=new_lease())
    call.ms, call.lease = round((time.perf_counter() - started) * 1000, 2), None
    try:
        changed = ["status", "result", "error", "detail", "ms", "lease"]
        await database.run_with_timeout(call.as_stored().save, update_fields=changed)
    except db.Error as error:
        logger.error("The result of %s (%s) could not be recorded: %s", call.tool, call.pk, error)


async def _invoke(call: ToolCall, tool: RegisteredTool) -> None:
    # From the stored call, so that after an approval it is still who asked and not who approved.
    current_asker.set(Asker(call.owner, call.user or call.caller))
    try:
        async with asyncio.timeout(tool.timeout) as deadline:
            result = await tool.run(copy.deepcopy(call.args))
        call.status, call.result, call.error = CallStatus.SUCCEEDED, _bounded(result, MAX_RESULT_CHARS), ""
    except Refusal as refusal:
        call.status, call.error, call.acted = CallStatus.DECLINED, storable(str(refusal)), False
    except ToolFailed as error:
        call.status = CallStatus.UNKNOWN if isinstance(error, UnknownResult) else CallStatus.FAILED
        call.error, call.acted = storable(str(error)), call.acted and not isinstance(error, NotRun)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if deadline.expired() or isinstance(error, asyncio.CancelledError):
            call.status = CallStatus.UNKNOWN
            call.error = f"{tool.name} was cut off before it finished. It may have had its effect"
        else:
            logger.exception("The tool %s raised an exception", tool.name)
            call.status, call.error = CallStatus.FAILED, f"{tool.name} failed with {type(error).__name__}"
            call.detail = loggable(str(error))


def _bounded(value: Any, limit: int) -> Any:
    """Too large a result is cut and not refused, since the tool has already had its effect."""
    try:
        plain = jsonable(value)
        text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    except (ValueError, RecursionError):
        return "[a value that JSON cannot hold]"
    return plain if len(text) <= limit else f"{text[:limit]} [cut: {len(text):,} characters in all]"
