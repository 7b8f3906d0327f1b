"""The hub as a running thing: its long-lived parts, whether it can take a request, and starting and stopping."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial

from django import db
from django.conf import settings
from django.utils import timezone
from opentelemetry.trace import SpanKind

from agents.models import Revision
from agents.net import outbound
from agents.runtime import health
from agents.runtime.instances import InstancePool
from agents.support import database, telemetry
from agents.tools import catalogue, mcp
from routing.access.rights import Access
from routing.breaker.breakers import Breakers
from routing.classify import encoder
from routing.classify.trainer import Trainer
from routing.config.snapshot import Snapshot
from routing.conversations.memory import ConversationStore
from routing.conversations.unlogged import UnloggedText
from routing.errors import DatabaseDown, Overloaded, Stopping, Unavailable
from routing.gate.gate import Gate
from routing.health.calls import CallHealth
from routing.journal import retention
from routing.journal.feed import Feed
from routing.journal.writer import Journal
from routing.limits.limiter import Limiter
from routing.limits.redis_counts import LEASE_SECONDS
from routing.pipeline import notices
from routing.pipeline.stream import EventStream
from routing.stats import metrics
from routing.stats.rollups import roll_up
from routing.support.cluster import Cluster
from routing.support.tasks import BackgroundTasks, HealthChecks, HealthPoller, PeriodicTask

POLL_SECONDS = 0.5
RETENTION_SECONDS = 5
STOP_SECONDS = 5


class Runtime:
    snapshot: Snapshot
    trainer: Trainer

    def __init__(self) -> None:
        self.background = BackgroundTasks()
        self.cluster = Cluster()
        self.feed = Feed(self.cluster, self.background)
        self.journal = Journal(self.feed.decisions)
        self.breakers = Breakers(self.feed.breaker)
        self.gate = Gate(self.background, self.feed.approval)
        self.limits = Limiter(self.cluster)
        self.call_health = CallHealth(self.breakers, self.limits.take)
        self.unlogged = UnloggedText(self.cluster)
        self.conversations = ConversationStore(self.unlogged, self.limits.shared.is_talking)
        self.instances = InstancePool(settings.HUB_MAX_INSTANCES)
        self.streams: set[EventStream] = set()
        self.stopping = False
        self.encoder_warning = ""
        self._writable = True
        self._in_flight = 0
        self._refreshing = asyncio.Lock()
        self._loops: list[asyncio.Task[None]] = []
        self._health_poller = HealthPoller()

    async def start(self) -> None:
        loaded, self.encoder_warning = await asyncio.to_thread(encoder.load, settings.HUB_ENCODER)
        self.trainer = Trainer(loaded)
        await self.cluster.start(self.feed.hear)
        await self._load()
        await self._sync()
        await self.trainer.settled()
        self._begin([PeriodicTask(POLL_SECONDS, self._sync), PeriodicTask(LEASE_SECONDS / 3, self.limits.renew)])

    def periodic_tasks(self) -> list[PeriodicTask]:
        return [
            PeriodicTask(POLL_SECONDS, self._poll_health),
            PeriodicTask(1, self.can_record),
            PeriodicTask(1, _roll_up),
            PeriodicTask(RETENTION_SECONDS, _retain),
        ]

    def start_periodic_tasks(self) -> None:
        """For a hub that will keep running, unlike a command's."""
        self._begin(self.periodic_tasks())

    async def close(self, grace: float = 0) -> None:
        """Give the requests in flight `grace` seconds to finish, then stop them. All of them are logged."""
        self.stopping = True
        if self.streams and grace:
            await asyncio.wait([stream.task for stream in self.streams], timeout=grace)
        for loop in self._loops:
            loop.cancel()
        self._health_poller.cancel()
        self.call_health.close()
        for stream in self.streams:
            stream.stop(notices.RESTARTING)
        await asyncio.wait([*self._loops, *(stream.task for stream in self.streams)], timeout=STOP_SECONDS)
        await self.background.wait(STOP_SECONDS)
        await self.journal.close()
        await self.feed.close()
        await self.cluster.close()
        await self.instances.close()
        await mcp.close()
        await outbound.close()

    @contextmanager
    def request_scope(
        self, name: str, door: str, access: Access, *, skip_admission: bool = False
    ) -> Iterator[tuple[telemetry.Step, telemetry.Timeline]]:
        """Turns away at once what the hub could not serve or not record, and traces the rest."""
        if not skip_admission and (refusal := self._refusal()):
            metrics.rejection(refusal.code)
            raise refusal
        attributes = {"hub.door": door, "hub.caller": access.caller.name}
        self._in_flight += 1
        try:
            with telemetry.step(f"hub {name}", attributes, SpanKind.SERVER) as step, telemetry.timed() as timeline:
                yield step, timeline
        finally:
            self._in_flight -= 1

    async def refresh(self) -> None:
        """Take up any change of configuration, from the admin, the command line or another process alike."""
        async with self._refreshing:
            if await database.run(Revision.current) != self.snapshot.revision:
                await self._load()

    async def reload(self) -> Snapshot:
        """For a key or an agent that is not known: it may have been made a moment ago."""
        with suppress(db.Error):
            async with database.time_limit():
                await self.refresh()
        return self.snapshot

    async def can_record(self) -> bool:
        """Tried with a write that changes nothing, since a locked or read-only database still answers a read."""
        if self.journal.stuck:
            return False
        try:
            await database.run_with_timeout(Revision.objects.filter(pk=0).update, id=0)
            self._writable = True
        except db.Error:
            self._writable = False
        return self._writable

    def _refusal(self) -> Unavailable | None:
        if self.stopping:
            return Stopping()
        if self.journal.stuck or not self._writable:
            return DatabaseDown()
        return Overloaded() if self._in_flight >= settings.HUB_MAX_REQUESTS else None

    def _begin(self, periodic_tasks: list[PeriodicTask]) -> None:
        self._loops += [asyncio.create_task(task.repeat()) for task in periodic_tasks]

    async def _load(self) -> None:
        self.snapshot = await database.run(Snapshot.load)
        self.instances.keep(self.snapshot.registered_agents.values())
        self.trainer.follow(self.snapshot.examples)

    async def _sync(self) -> None:
        await self.refresh()
        await self.breakers.refresh()
        await self.call_health.refresh()
        await self.limits.refresh()
        self.unlogged.evict()
        self.instances.evict(settings.HUB_IDLE_SECONDS)

    async def _poll_health(self) -> None:
        servers = self.snapshot.servers
        services: HealthChecks = {f"mcp {each.name}": (each, partial(catalogue.keep_listed, each)) for each in servers}
        for name, spec in self.snapshot.agents.items():
            if spec.enabled:
                error = self.instances.start_errors.get(name, "")
                check = partial(health.check, self.snapshot.registered_agents[name], error)
                services[name] = ((spec.kind, spec.url, spec.headers, spec.provider, spec.target, error), check)
        self._health_poller.run(services)
        await mcp.close(keep=frozenset(each.name for each in servers))


async def _roll_up() -> None:
    while await database.run(roll_up):
        await asyncio.sleep(0.05)  # a long backlog must leave the database to others too


async def _retain() -> None:
    if settings.HUB_RETENTION_DAYS:
        batches = retention.prune(timezone.now() - timedelta(days=settings.HUB_RETENTION_DAYS))
        while await database.run(next, batches, None):
            await asyncio.sleep(0.05)
