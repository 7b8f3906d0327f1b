"""The clock on an agent's silence. Time that the hub itself takes is not held against the agent."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar


class IdleTimeout:
    """`reset` comes with every piece of a reply, so it only notes the time. One timer looks at that when due."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._heard = time.monotonic()
        self._pauses = 0
        self.expired = False
        self.longest_silence = 0.0
        self.paused_seconds = 0.0

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[None]:
        """Raises TimeoutError once `seconds` pass without a `reset`."""
        loop, token = asyncio.get_running_loop(), _current.set(self)
        timer: asyncio.TimerHandle

        def look() -> None:
            nonlocal timer
            left = self.seconds - self.silent_seconds
            if left > 0:
                timer = loop.call_later(left, look)
            else:
                self.expired = True
                timeout.reschedule(0)

        self.reset()
        timer = loop.call_later(self.seconds, look)
        try:
            async with asyncio.timeout(None) as timeout:
                yield
        finally:
            timer.cancel()
            _current.reset(token)

    def reset(self) -> None:
        now = time.monotonic()
        if not self._pauses and now - self._heard > self.longest_silence:
            self.longest_silence = now - self._heard
        self._heard = now

    @property
    def silent_seconds(self) -> float:
        return 0 if self._pauses else time.monotonic() - self._heard

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        started = time.monotonic()
        try:
            yield
        finally:
            self.paused_seconds += time.monotonic() - started
            self.reset()
            self._pauses -= 1


_current: ContextVar[IdleTimeout | None] = ContextVar("idle_timeout", default=None)


def current() -> IdleTimeout:
    """The running attempt's clock, or outside one a clock that nothing watches."""
    return _current.get() or IdleTimeout(0)
