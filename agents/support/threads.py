"""Runs plug-ins' blocking code away from the event loop."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from agents.errors import AgentError, Fault
from agents.support import idle_timeout
from agents.tool_errors import ApprovalPending

THREADS_PER_FUNCTION = 16
# A turn waits for a thread for this many of its agent's timeouts.
TIMEOUTS_IN_QUEUE = 10

_STUCK = (
    f"all {THREADS_PER_FUNCTION} of its threads are stuck in calls that have not returned. "
    "A thread cannot be stopped, so if they never do, restart the hub"
)


class BoundedThreads:
    """A bounded share of threads for one function, so that one that hangs starves only itself.

    The threads are daemons, unlike an executor's: a call that never returns must not keep the hub alive.
    """

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(THREADS_PER_FUNCTION)
        # When each call began that still runs although nobody waits for it any more.
        self._abandoned: dict[Future[Any], float] = {}

    async def run(self, function: Callable[..., Any], /, *args: Any, on_start: Callable[[], None]) -> Any:
        """Run the function on a thread. The caller's own timeout must cover the wait for one."""
        await self._free.acquire()
        on_start()
        return await self._run_on_thread(function, *args)

    async def run_in_turn(self, function: Callable[..., Any], /, *args: Any) -> Any:
        """Run an agent's function on a thread. The wait for one is not counted as the agent's silence."""
        clock = idle_timeout.current()
        if self._free.locked() and clock.seconds:
            with clock.paused():
                await self._wait_for_thread(clock.seconds)
        else:
            await self._free.acquire()
        return await self._run_on_thread(function, *args)

    async def _wait_for_thread(self, timeout: float) -> None:
        acquiring = asyncio.ensure_future(self._free.acquire())
        give_up = time.monotonic() + TIMEOUTS_IN_QUEUE * timeout
        try:
            while not acquiring.done():
                if self._are_all_stuck(timeout):
                    raise AgentError(Fault.STUCK, _STUCK)
                if time.monotonic() > give_up:
                    raise AgentError(Fault.BUSY, f"all {THREADS_PER_FUNCTION} of its threads stayed busy")
                await asyncio.wait([acquiring], timeout=min(timeout / 2, 1))
        except BaseException:
            if not acquiring.cancel():
                self._free.release()
            raise

    def _are_all_stuck(self, timeout: float) -> bool:
        overdue = [began for began in self._abandoned.values() if began + timeout < time.monotonic()]
        return len(overdue) >= THREADS_PER_FUNCTION

    async def _run_on_thread(self, function: Callable[..., Any], /, *args: Any) -> Any:
        loop = asyncio.get_running_loop()
        result: Future[Any] = Future()
        result.set_running_or_notify_cancel()

        def work() -> None:
            try:
                result.set_result(function(*args))
            except Exception as error:
                # An asyncio future refuses to carry StopIteration and would never finish.
                result.set_exception(RuntimeError(repr(error)) if isinstance(error, StopIteration) else error)
            except ApprovalPending as pending:
                result.set_exception(pending)
            except BaseException as error:
                result.set_exception(RuntimeError(repr(error)))
            finally:
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(self._release, result)

        threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
        began = time.monotonic()
        try:
            return await asyncio.wrap_future(result)
        finally:
            if not result.done():
                self._abandoned[result] = began

    def _release(self, result: Future[Any]) -> None:
        self._abandoned.pop(result, None)
        self._free.release()
