"""Runs one agent for one turn, within its limits of time and size, and passes on what it says."""

import asyncio
import logging
import time
import traceback
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from agents.base import Agent, Progress, Turn
from agents.config.spec import AgentSpec
from agents.errors import AgentError, Fault, HandOver, Refusal
from agents.files import File
from agents.support.idle_timeout import IdleTimeout
from agents.support.text import storable
from agents.tool_errors import BadArguments, Declined, Denied, ToolBusy
from routing.errors import MaskingFailed
from routing.marks.restoring import ReplyRestorer
from routing.pipeline.reply_writer import ReplyWriter

MAX_REPLY_CHARS = 200_000
# A whole reply may take this many of its agent's timeouts, or one that trickles would never end.
TIMEOUTS_PER_REPLY = 10
_PIECES_BETWEEN_YIELDS = 64

logger = logging.getLogger(__name__)


async def run_agent(
    spec: AgentSpec,
    instance: AbstractAsyncContextManager[Agent],
    turn: Turn,
    writer: ReplyWriter,
    idle_timeout: IdleTimeout,
    on_proved: Callable[[], Awaitable[None]],
) -> None:
    """Whatever goes wrong comes out as a `Refusal` or an `AgentError`. A `HandOver` passes through.

    `on_proved` is called once the agent has kept talking for longer than its timeout.
    """
    try:
        async with idle_timeout.watch(), instance as agent:
            await _relay(agent, spec, turn, writer, idle_timeout, on_proved)
    except (Refusal, HandOver, AgentError, MaskingFailed):
        raise
    except (Denied, Declined) as error:
        raise Refusal(f"I can't do that: {str(error).rstrip('.')}.") from error
    except BadArguments as error:
        raise AgentError(Fault.BAD_ARGUMENTS, f"{error}{_raised_at(error)}") from error
    except ToolBusy as error:
        raise AgentError(Fault.BUSY, str(error)) from error
    except BaseException as error:  # an agent's code may even exit, or cancel itself
        if _cancelling():
            raise asyncio.CancelledError from error
        if writer.part.approvals:
            return
        if idle_timeout.expired:
            raise AgentError(Fault.TIMEOUT, f"silent for {spec.timeout:g} s") from error
        logger.exception("%s raised an exception", spec.name)
        raise AgentError(Fault.CRASH, f"{type(error).__name__}: {error}{_raised_at(error)}") from error


def require_reply(turn: Turn, writer: ReplyWriter) -> None:
    part = writer.part
    if not (part.pieces or part.approvals or part.forwarded_calls or part.handed_to or writer.has_files):
        raise AgentError(Fault.REJECTED if turn.parameters.get("stop") else Fault.BAD_REPLY, "the reply was empty")


async def _relay(
    agent: Agent,
    spec: AgentSpec,
    turn: Turn,
    writer: ReplyWriter,
    idle_timeout: IdleTimeout,
    on_proved: Callable[[], Awaitable[None]],
) -> None:
    task = asyncio.current_task()
    started = time.monotonic()
    size = count = 0
    restorer = ReplyRestorer(writer.draft.secrets, as_json=not writer.draft.request.wants_text)
    pieces = agent.reply(turn)
    if asyncio.iscoroutine(pieces):
        pieces.close()
        raise AgentError(Fault.BAD_REPLY, "reply() must yield its text, not return it")
    try:
        async for piece in pieces:
            if task and task.cancelling():  # the agent swallowed it
                raise asyncio.CancelledError
            if isinstance(piece, File):
                with idle_timeout.paused():
                    await writer.attach(piece)
                piece = ""
            elif isinstance(piece, Progress):
                writer.show_progress(spec.name, str(piece.text))
                piece = ""
            if not isinstance(piece, str):
                raise AgentError(Fault.BAD_REPLY, f"the agent gave {type(piece).__name__}, not text")
            size += len(piece)
            if size > MAX_REPLY_CHARS:
                raise AgentError(Fault.OVERSIZED, f"the reply is longer than {MAX_REPLY_CHARS:,} characters")
            elapsed = time.monotonic() - started
            if elapsed - idle_timeout.paused_seconds > TIMEOUTS_PER_REPLY * spec.timeout:
                raise AgentError(Fault.TIMEOUT, f"still going after {elapsed:.0f} s")
            _say(writer, spec.name, restorer.feed(piece))
            if elapsed > spec.timeout:
                await on_proved()
            count += 1
            if count % _PIECES_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)  # an agent that never awaits must not hold the event loop
            idle_timeout.reset()
    finally:
        _say(writer, spec.name, restorer.flush())
        if isinstance(pieces, AsyncGenerator):
            await pieces.aclose()


def _say(writer: ReplyWriter, agent: str, text: str) -> None:
    """Pass the text on, unless it is leading white space, which is no answer and must not rule out a stand-in."""
    if text and (writer.part.pieces or text.strip()):
        writer.say(agent, storable(text))


def _raised_at(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return f" (in {frames[-1].name}, {Path(frames[-1].filename).name} line {frames[-1].lineno})" if frames else ""


def _cancelling() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())
