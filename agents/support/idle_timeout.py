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
        self._uncounted_since = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self.expired = False
        self.longest_silence = 0.0
        self.paused_seconds = 0.0

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[None]:
        """Raises TimeoutError once `seconds` pass without a `reset`."""
        token = _current.set(self)
        self.reset()
        try:
            async with asyncio.timeout(None) as timeout:
                self._timer = asyncio.get_running_loop().call_later(self.seconds, self._look, timeout)
                yield
        finally:
            if self._timer:
                self._timer.cancel()
            self._timer = None  # it refers back to this, which would leave the whole request to the garbage collector
            _current.reset(token)

    def _look(self, timeout: asyncio.Timeout) -> None:
        left = self.seconds - self.silent_seconds
        if left > 0:
            self._timer = asyncio.get_running_loop().call_later(left, self._look, timeout)
        else:
            self.expired = True
            timeout.reschedule(0)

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
        """Stop the clock during the block. Pauses overlap when tools are called together, and then count once."""
        if not self._pauses:
            self._uncounted_since = time.monotonic()
        self._pauses += 1
        try:
            yield
        finally:
            now = time.monotonic()
            self.paused_seconds += now - self._uncounted_since
            self._uncounted_since = now
            self.reset()
            self._pauses -= 1


_current: ContextVar[IdleTimeout | None] = ContextVar("idle_timeout", default=None)


def current() -> IdleTimeout:
    """The running attempt's clock, or outside one a clock that nothing watches."""
    return _current.get() or IdleTimeout(0)
