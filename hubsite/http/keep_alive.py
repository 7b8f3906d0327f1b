"""A quiet stream is kept alive, so that neither its client nor a proxy gives up on it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

# This is under the 15 s that the manual promises, and over the 10 s in which a call to an agent must connect.
QUIET_SECONDS = 12.0

Beat = Callable[[], Awaitable[None]]


class KeepAlive:
    """From `start` to `stop`, this calls `beat` whenever a stream has been quiet for too long."""

    def __init__(self) -> None:
        self._beat: Beat | None = None
        self._due = 0.0
        self._task: asyncio.Task[None] | None = None

    def start(self, beat: Beat) -> None:
        self._beat = beat
        self.postpone()
        self._task = asyncio.create_task(self._run())

    def postpone(self) -> None:
        self._due = time.monotonic() + QUIET_SECONDS

    def beat_within(self, seconds: float) -> None:
        due = time.monotonic() + seconds
        if self._task and due < self._due:
            self._due = due
            self._task.cancel()
            self._task = asyncio.create_task(self._run())

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = None
        self._beat = None  # it refers back to this, which would leave the whole request to the garbage collector

    async def _run(self) -> None:
        with suppress(OSError):  # some servers raise this once the client has gone
            while self._beat:
                await asyncio.sleep(self._due - time.monotonic())
                if time.monotonic() >= self._due:
                    self.postpone()
                    await self._beat()
