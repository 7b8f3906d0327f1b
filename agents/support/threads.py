"""Runs plug-ins' blocking code away from the event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from agents.support import idle_timeout
from agents.tool_errors import ApprovalPending

THREADS_PER_FUNCTION = 16


class BoundedThreads:
    """A bounded share of threads for one function, so that one that hangs starves only itself.

    The threads are daemons, unlike an executor's: a call that never returns must not keep the hub alive.
    """

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(THREADS_PER_FUNCTION)

    async def run(
        self, function: Callable[..., Any], /, *args: Any, on_start: Callable[[], None] = lambda: None
    ) -> Any:
        await self._free.acquire()
        on_start()
        idle_timeout.current().reset()  # waiting for a thread was not the function's doing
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
                    loop.call_soon_threadsafe(self._free.release)

        threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
        return await asyncio.wrap_future(result)
