"""The chat's replies while they are being written. They go on when their page has gone, and any page can watch."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Callable

from routing.request.draft import DecisionDraft
from routing.request.events import Admitted, Routed
from routing.request.stream import EventStream
from routing.support.tasks import BackgroundTasks


class LiveReply:
    def __init__(self, stream: EventStream) -> None:
        # Set once the request has been admitted.
        self.draft: DecisionDraft | None = None
        # Whether its message is in the stored conversation, as it is before any part begins.
        self.is_stored = False
        self._stream = stream
        self._watchers: set[asyncio.Event] = set()
        self._has_ended = False
        self._error: Exception | None = None

    @property
    def is_watched(self) -> bool:
        return bool(self._watchers)

    def stop(self) -> None:
        self._stream.stop()

    async def watch(self, pause: Callable[[], float]) -> AsyncGenerator[DecisionDraft]:
        """Yields the draft at once and when it has changed, at most every `pause` seconds. Raises what it raised."""
        changed = asyncio.Event()
        self._watchers.add(changed)
        try:
            while True:
                changed.clear()
                if self.draft:
                    yield self.draft
                    await asyncio.wait([self._stream.task], timeout=pause())
                if not self._has_ended:
                    await changed.wait()
                if self._has_ended:
                    break
        finally:
            self._watchers.discard(changed)
        if self._error:
            raise self._error

    async def follow(self) -> None:
        try:
            async with self._stream:
                async for event in self._stream:
                    if isinstance(event, Admitted):
                        self.draft = event.draft
                    elif isinstance(event, Routed):
                        self.is_stored = True
                    self._tell_watchers()
        except Exception as error:
            self._error = error
        finally:
            self._has_ended = True
            self._tell_watchers()

    def _tell_watchers(self) -> None:
        for changed in self._watchers:
            changed.set()


class LiveReplies:
    """These are the replies that this worker is writing."""

    def __init__(self, background: BackgroundTasks, on_unwatched_end: Callable[[str, str], None]) -> None:
        self._background = background
        self._on_unwatched_end = on_unwatched_end
        self._replies: dict[LiveReply, None] = {}

    def start(self, stream: EventStream) -> LiveReply:
        reply = LiveReply(stream)
        self._replies[reply] = None
        self._background.start(self._follow(reply))
        return reply

    def find(self, owner: str, conversation: str) -> LiveReply | None:
        """Return the conversation's oldest unfinished reply."""
        for reply in self._replies:
            draft = reply.draft
            if draft and (draft.request.access.caller.id, draft.conversation) == (owner, conversation):
                return reply
        return None

    def stop(self, owner: str, decision: uuid.UUID) -> None:
        for reply in self._replies:
            draft = reply.draft
            if draft and (draft.request.access.caller.id, draft.id) == (owner, decision):
                reply.stop()

    async def _follow(self, reply: LiveReply) -> None:
        try:
            await reply.follow()
        finally:
            del self._replies[reply]
        if reply.draft and not reply.is_watched:
            self._on_unwatched_end(reply.draft.request.access.caller.id, reply.draft.conversation)
