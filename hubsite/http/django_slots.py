"""Django gives each request a thread and a database connection, so only so many are in it at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from contextvars import ContextVar

from routing.errors import Overloaded

AT_ONCE = 24
QUEUE_SECONDS = 5

_held: ContextVar[ExitStack] = ContextVar("slot")


class DjangoSlots:
    def __init__(self) -> None:
        self._free = asyncio.Semaphore(AT_ONCE)

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(QUEUE_SECONDS):
                await self._free.acquire()
        except TimeoutError:
            raise Overloaded from None
        with ExitStack() as held:
            held.callback(self._free.release)
            _held.set(held)
            yield


def give_up_slot() -> None:
    """Free the slot of a request that from now on does little but wait. Call this on the event loop."""
    held = _held.get(None)
    if held:
        held.close()
