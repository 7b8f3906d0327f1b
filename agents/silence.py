"""The clock on an agent's silence. Time that the hub itself takes is not held against the agent."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar


class Silence:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._timeout: asyncio.Timeout | None = None
        self._pauses = 0
        self.expired = False
        self.paused_seconds = 0.0

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[None]:
        """Raises TimeoutError once `seconds` pass without a `reset`."""
        token = _current.set(self)
        try:
            async with asyncio.timeout(self._seconds) as self._timeout:
                yield
        finally:
            self.expired, self._timeout = bool(self._timeout and self._timeout.expired()), None
            _current.reset(token)

    def reset(self) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(None if self._pauses else asyncio.get_running_loop().time() + self._seconds)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        self.reset()
        started = time.monotonic()
        try:
            yield
        finally:
            self.paused_seconds += time.monotonic() - started
            self._pauses -= 1
            self.reset()


_current: ContextVar[Silence | None] = ContextVar("silence", default=None)


def current() -> Silence:
    """The running attempt's clock, or outside one a clock that nothing watches."""
    return _current.get() or Silence(0)
