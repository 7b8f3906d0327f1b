"""The owner of the connection pools and caches that agents and tools use.

Agents are plug-ins' code and get only a `Turn`, so the owner reaches them through the context and not as an argument.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")


class Resources:
    """One instance of each class, made on first use. A hub has one of these, and so has a command."""

    def __init__(self) -> None:
        self._instances: dict[Callable[[], Any], Any] = {}

    def get(self, kind: Callable[[], T]) -> T:
        if kind not in self._instances:
            self._instances[kind] = kind()
        instance: T = self._instances[kind]
        return instance

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the owner within the block, and within the tasks that start in it."""
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    async def close(self) -> None:
        while self._instances:
            _, instance = self._instances.popitem()
            if hasattr(instance, "close"):
                await instance.close()


_active: ContextVar[Resources | None] = ContextVar("resources", default=None)


def cache(kind: Callable[[], T]) -> T:
    """Return the owner's instance of a class that needs no closing. Outside any owner it is a new, empty one."""
    return (_active.get() or Resources()).get(kind)


@asynccontextmanager
async def borrow(kind: Callable[[], T]) -> AsyncIterator[T]:
    """Yield the owner's instance. Outside any owner, as in a plug-in's own test, it is closed with the block."""
    owner = _active.get()
    if owner:
        yield owner.get(kind)
        return
    temporary = Resources()
    try:
        yield temporary.get(kind)
    finally:
        await temporary.close()


def run(work: Awaitable[T]) -> T:
    """Run the work with resources of its own, for a command or a view, which has no event loop."""

    async def with_resources() -> T:
        owner = Resources()
        try:
            with owner.active():
                return await work
        finally:
            await owner.close()

    return asyncio.run(with_resources())
