"""What a running hub does by the clock."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.utils import timezone

from agents.runtime import health
from agents.support import database
from agents.tools import catalogue
from agents.tools.mcp import McpClient
from routing.access import turn_tokens
from routing.alerts import outages, outbox
from routing.alerts.sender import Sender
from routing.conversations import queue
from routing.files import disk, stored
from routing.journal import idempotency, retention, tombstones
from routing.journal.scrub import Scrubber
from routing.learning.verdicts import rounds
from routing.limits.redis_counts import LEASE_SECONDS
from routing.rollout.stopping import stop_if_worse
from routing.runtime.health_poller import HealthChecks, HealthPoller
from routing.runtime.services import Services
from routing.spend import ledger
from routing.stats.rollups import roll_up
from routing.support.tasks import PeriodicTask

POLL_SECONDS = 0.5
LEARN_SECONDS = 1
RETENTION_SECONDS = 5
TIDY_SECONDS = 60
STRAYS_SECONDS = 3600
# A long backlog must leave the database to others too.
BATCH_PAUSE_SECONDS = 0.05
# As a multiple of the time that it took, so that a large comparison is made less often.
REST_AFTER_COMPARING = 30


class PeriodicTasks:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._health_poller = HealthPoller()
        self._scrubber = Scrubber()
        self._tombstones = tombstones.NewTombstones()
        self._sender = Sender()
        self._running: list[asyncio.Task[None]] = []

    def start_essential(self) -> None:
        """Start the tasks that even a command's hub needs."""
        self._start(POLL_SECONDS, self._services.sync)
        self._start(LEASE_SECONDS / 3, self._services.limits.renew)
        self._start(queue.LEASE_SECONDS / 4, self._services.turns.renew)

    def start_for_server(self) -> None:
        disk.lay_ballast()
        self._start(POLL_SECONDS, self._poll_health)
        self._start(1, self._services.readiness.can_record)
        self._start(1, _roll_up)
        self._start(1, self._services.approvals.sweep)
        self._start(POLL_SECONDS, self._alert)
        self._start(POLL_SECONDS, self._check_candidates)
        self._start(RETENTION_SECONDS, self._prune)
        self._start(RETENTION_SECONDS, self._scrub)
        self._start(1, self._forget_unlogged)
        self._start(TIDY_SECONDS, self._tidy)
        self._start(STRAYS_SECONDS, _remove_strays)
        if self._services.identity_provider:
            self._start(0, self._services.identity_provider.keep_fresh)
        if settings.HUB_LEARN != "off":
            self._start(LEARN_SECONDS, self._learn)

    def cancel(self) -> list[asyncio.Task[None]]:
        """Returns the tasks, to be waited for."""
        self._health_poller.cancel()
        self._sender.cancel()
        for task in self._running:
            task.cancel()
        return self._running

    def _start(self, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
        with self._services.resources.active():
            self._running.append(asyncio.create_task(PeriodicTask(seconds, work).repeat()))

    async def _learn(self) -> None:
        await rounds.learn_if_due(self._services.config.snapshot, self._services.trainer)

    async def _alert(self) -> None:
        if self._services.config.snapshot.webhooks:
            await database.run(outages.review)
            await self._sender.start_due()

    async def _check_candidates(self) -> None:
        if self._services.config.rolling_out:
            seconds = await database.run(_check_candidates, self._services.config.rolling_out)
            await asyncio.sleep(seconds * REST_AFTER_COMPARING)

    async def _prune(self) -> None:
        if settings.HUB_RETENTION_DAYS and await _in_steps(retention.prune(_retained_since())):
            self._scrubber.log_has_deleted_text = True

    async def _scrub(self) -> None:
        await _in_steps(self._scrubber.steps())

    async def _forget_unlogged(self) -> None:
        erased = await database.run(self._tombstones.take)
        if erased:
            await self._services.unlogged.forget(erased)
            await self._services.held.kept.forget(erased)
            await self._services.files.unlogged.forget(erased)

    async def _tidy(self) -> None:
        self._scrubber.log_has_deleted_text = True  # such as a conversation that its owner has deleted
        await asyncio.to_thread(disk.lay_ballast)
        await _remove_expired()

    async def _poll_health(self) -> None:
        snapshot = self._services.config.snapshot
        checks: HealthChecks = {}
        for server in snapshot.servers:
            checks[f"mcp {server.name}"] = (server, partial(catalogue.keep_listed, server))
        for name, spec in snapshot.agents.items():
            if spec.enabled:
                start_error = self._services.instances.start_errors.get(name, "")
                setup = (spec.kind, spec.url, spec.headers, spec.provider, spec.target, start_error)
                checks[name] = (setup, partial(health.check, snapshot.registered_agents[name], start_error))
        self._health_poller.run(checks)
        await self._services.resources.get(McpClient).pool.close(keep=frozenset(each.name for each in snapshot.servers))


def _check_candidates(agents: Iterable[str]) -> float:
    """Stop any candidate that is worse. Return the CPU time taken: by the clock, a busy hub would check less."""
    started = time.thread_time()
    for name in agents:
        stop_if_worse(name)
    return time.thread_time() - started


async def _roll_up() -> None:
    while await database.run(roll_up):
        await asyncio.sleep(BATCH_PAUSE_SECONDS)


async def _in_steps(steps: Iterator[object]) -> bool:
    """Run the steps on the database pool, with a pause after each. Return whether there were any."""
    has_stepped = False
    while await database.run(next, steps, None):
        has_stepped = True
        await asyncio.sleep(BATCH_PAUSE_SECONDS)
    return has_stepped


def _retained_since() -> datetime:
    return timezone.now() - timedelta(days=settings.HUB_RETENTION_DAYS or 0)


async def _remove_strays() -> None:
    if settings.HUB_RETENTION_DAYS:
        await _in_steps(stored.remove_strays(_retained_since()))


async def _remove_expired() -> None:
    await database.run(idempotency.remove_expired)
    await database.run(tombstones.remove_expired)
    await database.run(queue.remove_lapsed)
    await database.run(turn_tokens.remove_lapsed)
    await database.run(rounds.tidy)
    await database.run(outbox.remove_old)
    while await database.run(ledger.merge_an_hour):
        await asyncio.sleep(BATCH_PAUSE_SECONDS)
