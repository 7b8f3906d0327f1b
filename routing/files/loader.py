"""Gives an agent the bytes of the files that it accepts, and a note in place of each of the others."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from agents.base import Message
from agents.files import MAX_FILES, MAX_TOTAL_BYTES, File, FileInfo, is_accepted, mention
from routing.files.store import FileStore

# What the turns of one worker hold at once, and of one key or login. More turns wait for those to end.
WORKER_BYTES = 3 * MAX_TOTAL_BYTES
ACCOUNT_BYTES = 2 * MAX_TOTAL_BYTES
# A turn with no more than an ordinary request's body never waits.
FREE_BYTES = 2 * 2**20

NOT_ACCEPTED = "You cannot open files of this type, and have not seen it."
NOT_KEPT = "It is no longer available."


class FileLoader:
    def __init__(self, store: FileStore) -> None:
        self._store = store
        self._held: Counter[str] = Counter()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def loaded(
        self, messages: Sequence[Message], accepts: Collection[str], account: str
    ) -> AsyncIterator[Sequence[Message]]:
        """The messages, each with `files` in place of `attached`. The newest files come first in the budget."""
        if not any(message.attached for message in messages):
            yield messages
            return
        chosen = _within_budget(messages, accepts)
        size = sum(info.size for info in chosen)
        async with self._room_for(size if size > FREE_BYTES else 0, account):
            found = {info.id: await self._store.read(info) for info in chosen}
            yield [_with_files(message, found, accepts) for message in messages]

    @asynccontextmanager
    async def _room_for(self, size: int, account: str) -> AsyncIterator[None]:
        while self._held.total() + size > WORKER_BYTES or self._held[account] + size > ACCOUNT_BYTES:
            self._freed.clear()
            await self._freed.wait()
        self._held += Counter({account: size})
        try:
            yield
        finally:
            self._held -= Counter({account: size})
            self._freed.set()


def _within_budget(messages: Sequence[Message], accepts: Collection[str]) -> list[FileInfo]:
    chosen: list[FileInfo] = []
    room = MAX_TOTAL_BYTES
    for message in reversed(messages):
        for info in message.attached:
            if info.id and is_accepted(info.media_type, accepts) and info.size <= room and len(chosen) < MAX_FILES:
                chosen.append(info)
                room -= info.size
    return chosen


def _with_files(message: Message, found: dict[str, File | None], accepts: Collection[str]) -> Message:
    files, notes = [], []
    for info in message.attached:
        file = found.get(info.id)
        if file:
            files.append(file)
        else:
            notes.append(mention(info, NOT_KEPT if is_accepted(info.media_type, accepts) else NOT_ACCEPTED))
    text = "\n".join(filter(None, [message.text, *notes]))
    return replace(message, text=text, files=tuple(files), attached=())
