"""The hub's long-lived parts: starting them, keeping them in step with the database, and stopping them."""

import asyncio
import logging
from contextlib import suppress

from django import db
from django.conf import settings

from agents import database, notices, outbound
from agents.instances import Instances
from agents.models import Revision
from routing.breaker.board import Breakers
from routing.classify import encoder
from routing.classify.trainer import Trainer
from routing.feed import Feed
from routing.journal import Journal
from routing.limits import Limits
from routing.memory import Memories
from routing.snapshot import Snapshot
from routing.stream import Stream

POLL_SECONDS = 0.5
STOP_SECONDS = 5

logger = logging.getLogger(__name__)


class Runtime:
    snapshot: Snapshot
    trainer: Trainer

    def __init__(self) -> None:
        self.feed = Feed()
        self.journal = Journal(self.feed.decisions)
        self.breakers = Breakers(self.feed.breaker)
        self.limits = Limits()
        self.memories = Memories()
        self.instances = Instances()
        self.streams: set[Stream] = set()
        self.encoder_warning = ""
        self._refreshing = asyncio.Lock()

    async def start(self) -> None:
        loaded, self.encoder_warning = await asyncio.to_thread(encoder.load, settings.HUB_ENCODER)
        self.trainer = Trainer(loaded)
        await self._load()
        await self.breakers.refresh()
        await self.trainer.settled()
        self._watcher = asyncio.create_task(self._watch())

    async def close(self, grace: float = 0) -> None:
        """Give the requests in flight `grace` seconds to finish, then stop them. All of them are logged."""
        if self.streams and grace:
            await asyncio.wait([stream.task for stream in self.streams], timeout=grace)
        self._watcher.cancel()
        for stream in self.streams:
            stream.stop(notices.RESTARTING)
        await asyncio.wait([self._watcher, *(stream.task for stream in self.streams)], timeout=STOP_SECONDS)
        await self.journal.close()
        await self.feed.close()
        await self.instances.close()
        await outbound.close()

    async def refresh(self) -> None:
        """Take up any change of configuration, from the admin, the command line or another process alike."""
        async with self._refreshing:
            if await database.run(Revision.current) != self.snapshot.revision:
                await self._load()

    async def look_again(self) -> Snapshot:
        """For a key or an agent that is not known: it may have been made a moment ago."""
        with suppress(db.Error):
            await self.refresh()
        return self.snapshot

    async def _load(self) -> None:
        self.snapshot = await database.run(Snapshot.load)
        self.instances.keep(self.snapshot.blueprints)
        self.trainer.follow(self.snapshot.examples)

    async def _watch(self) -> None:
        healthy = True
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.refresh()
                await self.breakers.refresh()
                healthy = True
            except Exception as error:
                if healthy:
                    logger.error("The configuration could not be read, so the hub keeps what it has: %s", error)
                healthy = False
