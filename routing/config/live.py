"""Keeps a running hub's snapshot in step with the database."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from django import db

from agents.models import ConfigToken
from agents.support import database
from routing.config import candidates, revisions
from routing.config.snapshot import Snapshot


class LiveConfig:
    snapshot: Snapshot
    # The agents whose candidate is meeting users. A stop changes the token too.
    rolling_out: frozenset[str]

    def __init__(self, on_load: Callable[[Snapshot], None]) -> None:
        self._on_load = on_load
        self._refreshing = asyncio.Lock()

    async def load(self) -> None:
        self.snapshot, self.rolling_out = await database.run(_load)
        self._on_load(self.snapshot)

    async def refresh(self) -> None:
        """Take up any change of configuration, from the admin, the command line or another process alike."""
        async with self._refreshing:
            if await database.run(ConfigToken.current) != self.snapshot.revision:
                await self.load()

    async def reload(self) -> Snapshot:
        """Refresh now and return the snapshot, because an unknown key or agent may have been made a moment ago."""
        with suppress(db.Error):
            async with database.time_limit():
                await self.refresh()
        return self.snapshot


def _load() -> tuple[Snapshot, frozenset[str]]:
    snapshot = _load_with_revision()
    return snapshot, candidates.rolling_out(snapshot)


def _load_with_revision() -> Snapshot:
    snapshot = Snapshot.load()
    if snapshot.revision_number is None:
        with suppress(db.Error):  # a database that takes no writes must not keep the configuration from loading
            revisions.catch_up()
            snapshot = Snapshot.load()
    return snapshot
