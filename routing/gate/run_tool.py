"""Runs a call that the gate has let through, and records what became of it."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django import db
from django.utils import timezone

from agents.errors import Refusal
from agents.files import File, WithFiles, mention
from agents.support import database
from agents.support.secrets import loggable
from agents.support.text import storable
from agents.tool_errors import NotConnected, NotRun, ToolFailed, UnknownResult
from agents.tools.asker import Asker, current_asker
from agents.tools.registry import RegisteredTool
from routing.errors import MaskingFailed
from routing.files import stored
from routing.gate.connections import look_up_asker, named_asker, not_connected
from routing.gate.json_size import cut_json, json_length
from routing.gate.judge import Judgement
from routing.marks.held import HeldAnswers
from routing.marks.masking import Secrets
from routing.marks.storing import stored_call
from routing.models import StoredFile, ToolCall
from routing.models.states import CallStatus
from routing.support.tasks import BackgroundTasks

MAX_RESULT_CHARS = 50_000
LEASE_SECONDS = 6

_OUTCOME_FIELDS = ("verdict", "status", "result", "files", "error", "detail", "ms", "lease")

# Adds a file to the call's own. Returns why not, if it could not.
KeepFile = Callable[[File], Awaitable[str]]

logger = logging.getLogger(__name__)


def new_lease() -> datetime:
    return timezone.now() + timedelta(seconds=LEASE_SECONDS)


async def run_tool(
    call: ToolCall,
    tool: RegisteredTool,
    keep_file: KeepFile,
    secrets: Secrets,
    background: BackgroundTasks,
    held: HeldAnswers | None,
) -> None:
    """Run the call and record its outcome. `held` is for one that has waited, whose caller fetches its result."""
    await see_through(call, background.start(_invoke(call, tool, keep_file)), secrets, background, held)


async def see_through(
    call: ToolCall,
    running: asyncio.Task[None],
    secrets: Secrets,
    background: BackgroundTasks,
    held: HeldAnswers | None,
) -> None:
    """Hold the call's lease until the task that runs it has ended, and then record its outcome."""
    started = time.perf_counter()
    renewing = asyncio.create_task(_keep_lease(call))
    try:
        await asyncio.wait([running])
    finally:
        renewing.cancel()
    call.ms = round((time.perf_counter() - started) * 1000, 2)
    call.lease = None
    await _mask_outcome(call, secrets)
    if held and call.real_result != call.result:
        await held.hold(call.pk, call.real_result, call.owner)
    await background.write(partial(_record_outcome, stored_call(call, waits=bool(held))))


async def _mask_outcome(call: ToolCall, secrets: Secrets) -> None:
    """Mask what the call returned. If that cannot be done, it is recorded as having run, and without its words."""
    call.real_result = call.result
    outcome = [call.result, call.error, call.detail]
    try:
        size = json_length(outcome, MAX_RESULT_CHARS)
        call.result, call.error, call.detail = await secrets.run(size, secrets.mask_incoming, outcome)
    except MaskingFailed as failure:
        call.result, call.error, call.detail = None, str(failure), ""
    call.secrets = secrets.known


async def _keep_lease(call: ToolCall) -> None:
    running = ToolCall.objects.filter(pk=call.pk, status=CallStatus.RUNNING)
    while True:
        await asyncio.sleep(LEASE_SECONDS / 3)
        await database.run_until_done(lambda: running.update(lease=new_lease()))


def _record_outcome(call: ToolCall) -> None:
    """If the call is gone, its caller was erased while it ran, and what it returned must go too."""
    outcome = {name: getattr(call, name) for name in _OUTCOME_FIELDS}
    if not ToolCall.objects.filter(pk=call.pk).update(**outcome):
        stored.remove(StoredFile.objects.filter(pk__in=[file.id for file in call.files]))


async def _invoke(call: ToolCall, tool: RegisteredTool, keep_file: KeepFile) -> None:
    asker: Asker | Judgement = named_asker(call)
    if tool.needs_asker:
        try:
            asker = await database.run_with_timeout(look_up_asker, call, tool)
        except db.Error:
            _end(call, CallStatus.FAILED, f"{tool.name} was not run: the database is away", did_nothing=True)
            return
    if isinstance(asker, Judgement):
        _refuse(call, asker)
        return
    current_asker.set(asker)
    started = asyncio.Event()

    def on_start() -> None:
        """The wait for a thread is not taken out of the tool's own time."""
        started.set()
        deadline.reschedule(asyncio.get_running_loop().time() + tool.timeout)

    try:
        async with asyncio.timeout(tool.timeout) as deadline:
            result = await tool.run(json.loads(json.dumps(call.real_args)), on_start)
        result = await _keep_files(result, keep_file)
        call.result = cut_json(result, MAX_RESULT_CHARS)
        _end(call, CallStatus.SUCCEEDED, "")
    except Refusal as refusal:
        _end(call, CallStatus.DECLINED, str(refusal), did_nothing=True)
    except NotConnected:
        _refuse(call, not_connected(call))
    except UnknownResult as error:
        _end(call, CallStatus.UNKNOWN, str(error))
    except ToolFailed as error:
        _end(call, CallStatus.FAILED, str(error), did_nothing=isinstance(error, NotRun))
    except BaseException as error:  # a tool's code may even exit, or cancel itself
        if not started.is_set():
            call.found_no_thread = True
            _end(call, CallStatus.FAILED, f"{tool.name} was not run: it is busy with other calls", did_nothing=True)
        elif deadline.expired() or isinstance(error, asyncio.CancelledError):
            _end(call, CallStatus.UNKNOWN, f"{tool.name} was cut off before it finished. It may have had its effect")
        else:
            logger.exception("The tool %s raised an exception", tool.name)
            _end(call, CallStatus.FAILED, f"{tool.name} failed with {type(error).__name__}")
            call.detail = loggable(str(error))


async def _keep_files(returned: Any, keep_file: KeepFile) -> Any:
    """Returns the rest of the result, with a word on any file that was left out."""
    if isinstance(returned, File):
        returned = WithFiles(mention(returned), [returned])
    if not isinstance(returned, WithFiles):
        return returned
    left_out = []
    for file in returned.files:
        obstacle = await keep_file(file)
        if obstacle:
            left_out.append(mention(file, f"It was left out, because {obstacle}."))
    return {"result": returned.result, "left_out": left_out} if left_out else returned.result


def _refuse(call: ToolCall, judgement: Judgement) -> None:
    call.verdict = judgement.verdict
    _end(call, CallStatus.REFUSED, judgement.message, did_nothing=True)


def _end(call: ToolCall, status: CallStatus, error: str, *, did_nothing: bool = False) -> None:
    call.status = status
    call.error = storable(error)
    if did_nothing:
        call.acted = False
