"""Work that no request waits for."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from django import db

from agents.support import database
from routing.errors import Rejected

T = TypeVar("T")

logger = logging.getLogger(__name__)


class BackgroundTasks:
    """Work that goes on when whoever asked for it has gone, and that the hub waits for before it stops."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    async def write(self, change: Callable[[], object]) -> None:
        """Makes a change in the database. After the time that a caller can be kept, it goes on trying without them."""
        await asyncio.wait([self.start(database.run_until_done(change))], timeout=database.TIMEOUT_SECONDS)

    async def wait(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if task.cancelled():
            return
        error = task.exception()
        if error and not isinstance(error, Rejected):
            logger.error("Work in the background failed", exc_info=error)


@dataclass(frozen=True)
class PeriodicTask:
    seconds: float
    work: Callable[[], Awaitable[object]]

    async def repeat(self) -> None:
        """A run of failures is logged once."""
        healthy = True
        while True:
            await asyncio.sleep(self.seconds)
            try:
                await self.work()
                healthy = True
            except Exception as error:
                if healthy:
                    is_a_bug = not isinstance(error, db.Error)
                    logger.error("The hub carries on with what it has, after: %s", error, exc_info=is_a_bug)
                healthy = False
