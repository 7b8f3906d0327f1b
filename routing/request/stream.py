"""Carries one request's events from the task that makes them to the door that reads them.

The pipeline runs as a task of its own and not as a generator. Its spans then nest as ordinary `with` blocks,
and it lives to log the decision when the door has gone.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, Self

from agents.support import telemetry
from routing.errors import MaskingFailed, Rejected
from routing.request import notices
from routing.request.draft import DecisionDraft
from routing.request.events import Done, Event, Interrupted

_EVENTS_PER_WRITE = 256

logger = logging.getLogger(__name__)


class EventStream:
    """Read it with `async with stream: async for event in stream`. Leaving early cancels the request."""

    def __init__(self, pipeline: Callable[["EventStream"], Coroutine[Any, Any, None]]) -> None:
        # An `asyncio.Queue` would do, at several times the cost for each piece of a reply. None marks the end.
        self._events: deque[Event | None] = deque()
        self._has_news = asyncio.Event()
        self._stopped = False
        self.notice = ""
        self._scope: asyncio.Timeout | None = None
        self.task = asyncio.create_task(pipeline(self))
        self.task.add_done_callback(self._finish)

    def emit(self, event: Event) -> None:
        self._events.append(event)
        self._has_news.set()

    def stop(self, notice: str = "") -> None:
        """Cancel the work. The decision is still logged, and `Done` still arrives.

        With a `notice` it was not the caller's wish, and the reply ends in that error.
        """
        if self._stopped:
            return
        self._stopped = True
        self.notice = notice
        if self._scope:
            self._scope.reschedule(0)

    @asynccontextmanager
    async def ending_cleanly(self, draft: DecisionDraft, step: telemetry.Step) -> AsyncIterator[None]:
        """Whether the block finishes, is stopped or fails, the draft is left fit for the log."""
        try:
            async with self._until_stopped():
                yield
        except MaskingFailed as failure:
            step.fail(type(failure).__name__)
            self.notice = str(failure)
        except Exception as error:
            logger.exception("Decision %s failed inside the hub", draft.id)
            step.fail(type(error).__name__)
            self.notice = notices.CUT_OFF
        if self.notice:
            draft.fail(self.notice)
            if not draft.ran_nothing:  # or else the caller gets an error, and no reply
                self.emit(Interrupted(self.notice))
        step.set({"hub.decision": str(draft.id), "hub.outcome": draft.outcome.value})

    @asynccontextmanager
    async def _until_stopped(self) -> AsyncIterator[None]:
        """The stretch of the pipeline that `stop` cancels."""
        try:
            async with asyncio.timeout(0 if self._stopped else None) as self._scope:
                yield
        except TimeoutError:
            if not self._stopped:
                raise
        finally:
            self._scope = None

    @property
    def caught_up(self) -> bool:
        """False while more events are ready, so that a door can write them together, though never very many."""
        return len(self._events) % _EVENTS_PER_WRITE == 0

    async def collect(self) -> DecisionDraft:
        async with self:
            events = [event async for event in self]
        return next(event.draft for event in events if isinstance(event, Done))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if not self.task.done():
            self.stop()
            await asyncio.wait([self.task])

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._events:
            self._has_news.clear()
            await self._has_news.wait()
        event = self._events.popleft()
        if event:
            return event
        self.task.result()
        raise StopAsyncIteration

    def _finish(self, task: asyncio.Task[None]) -> None:
        self._events.append(None)
        self._has_news.set()
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, Rejected):
            logger.error("A request failed inside the hub", exc_info=error)
