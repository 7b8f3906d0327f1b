"""The files that a message brings are kept at most once, and only if a turn can use them."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from django import db

from agents.marks import Marks
from routing.files.store import FileOwner, FileStore
from routing.files.uploads import Upload

logger = logging.getLogger(__name__)


class Uploads:
    def __init__(self, store: FileStore, uploads: Sequence[Upload]) -> None:
        self._store = store
        self._uploads = uploads
        self._keeping: asyncio.Task[bool] | None = None

    def __bool__(self) -> bool:
        return bool(self._uploads)

    @property
    def has_begun(self) -> bool:
        return self._keeping is not None

    async def keep(self, owner: FileOwner, marks: Marks) -> bool:
        """Return whether they are all kept. The work goes on if the request is stopped, and is never done twice."""
        if not self._uploads:
            return True
        self._keeping = self._keeping or asyncio.create_task(self._keep_each(owner, marks))
        return await asyncio.shield(self._keeping)

    async def keep_anew(self, owner: FileOwner, marks: Marks) -> None:
        """Keep the files as these marks say, in place of how they were kept before."""
        if self._keeping:
            await self.discard()
            self._keeping = None
            await self.keep(owner, marks)

    async def discard(self) -> None:
        if self._keeping:
            await self._keeping
            with suppress(OSError, db.Error):
                await self._store.discard([upload.id for upload in self._uploads])

    async def _keep_each(self, owner: FileOwner, marks: Marks) -> bool:
        try:
            for upload in self._uploads:
                await self._store.keep(upload, owner, marks)
        except Exception as error:  # each storage has errors of its own
            logger.error("A message's file could not be stored: %s", error)
            return False
        return True
