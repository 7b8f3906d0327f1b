"""Keeps a running hub's snapshot in step with the database."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from django import db

from agents.models import Revision
from agents.support import database
from routing.config.snapshot import Snapshot


class LiveConfig:
    snapshot: Snapshot

    def __init__(self, on_load: Callable[[Snapshot], None]) -> None:
        self._on_load = on_load
        self._refreshing = asyncio.Lock()

    async def load(self) -> None:
        self.snapshot = await database.run(Snapshot.load)
        self._on_load(self.snapshot)

    async def refresh(self) -> None:
        """Take up any change of configuration, from the admin, the command line or another process alike."""
        async with self._refreshing:
            if await database.run(Revision.current) != self.snapshot.revision:
                await self.load()

    async def reload(self) -> Snapshot:
        """For a key or an agent that is not known: it may have been made a moment ago."""
        with suppress(db.Error):
            async with database.time_limit():
                await self.refresh()
        return self.snapshot
