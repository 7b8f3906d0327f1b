"""The long-lived parts of a hub: made, wired to each other, started and closed."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from django import db
from django.conf import settings

from agents.runtime.instances import InstancePool
from agents.support import database
from agents.support.resources import Resources
from agents.support.threads import BoundedThreads
from routing.breaker.breakers import Breakers
from routing.breaker.rules import BreakerState
from routing.classify import encoder
from routing.classify.trainer import Trainer
from routing.config.live import LiveConfig
from routing.config.snapshot import Snapshot
from routing.conversations.memory import ConversationStore
from routing.conversations.queue import TurnQueue
from routing.conversations.responses import StoredResponses
from routing.conversations.unlogged import UnloggedText
from routing.files.loader import FileLoader
from routing.files.store import FileStore
from routing.gate.approvals import Approvals, CarryOn
from routing.gate.gate import Gate
from routing.health.calls import CallHealth
from routing.journal.feed import Feed
from routing.journal.writer import Journal
from routing.learning.verdicts.collector import VerdictCollector
from routing.limits.limiter import Limiter
from routing.marks.held import MAX_HELD, HeldAnswers
from routing.request.live_replies import LiveReplies
from routing.runtime.readiness import Readiness
from routing.runtime.work_threads import WorkThreads
from routing.spend.pricing import Pricing
from routing.spend.unpriced import UnpricedAgents
from routing.stats import metrics
from routing.support.cluster import Cluster
from routing.support.tasks import BackgroundTasks

if TYPE_CHECKING:
    from routing.access.oidc.provider import IdentityProvider

STOP_SECONDS = 5


def _identity_provider() -> "IdentityProvider | None":
    if not settings.HUB_OIDC_ISSUER:
        return None
    from routing.access.oidc.provider import IdentityProvider

    return IdentityProvider()


class Services:
    def __init__(self, carry_on: CarryOn) -> None:
        self.resources = Resources()
        self.background = BackgroundTasks()
        self.cluster = Cluster()
        self.config = LiveConfig(self._take_up)
        self.identity_provider = _identity_provider()
        self.live_replies: LiveReplies = LiveReplies(self.background, lambda *whose: self.feed.conversation(*whose))
        self.feed: Feed = Feed(self.cluster, self.background, self.live_replies.stop)
        self.journal = Journal(self.feed.decisions)
        self.readiness = Readiness(self.journal)
        self.limits = Limiter(self.cluster)
        self.unlogged = UnloggedText(self.cluster)
        self.held = HeldAnswers(self.cluster)
        self.files = FileStore(self.cluster)
        self.file_loader = FileLoader(self.files)
        self.conversations = ConversationStore(
            self.unlogged, self.limits.shared.is_talking, lambda: self.config.snapshot.private
        )
        self.responses = StoredResponses(
            self.unlogged, self.limits.check, self.background, lambda: self.config.snapshot.private
        )
        self.turns = TurnQueue()
        self.trainer = Trainer()
        self.classify_threads = ThreadPoolExecutor(min(4, os.cpu_count() or 1), thread_name_prefix="classify")
        self.work_threads = WorkThreads()
        self.detector_threads = BoundedThreads()
        self.breakers = Breakers(self._breaker_changed)
        self.call_health = CallHealth(self.breakers, self.limits.take)
        self.pricing = Pricing(lambda: self.config.snapshot.prices)
        self.unpriced = UnpricedAgents()
        self.verdicts = VerdictCollector(self.trainer, self.breakers, self.pricing, self.background)
        self.instances = InstancePool(settings.HUB_MAX_INSTANCES)
        self.gate = Gate(
            self.config, self.background, self.resources, self.files, self.held, self.feed.approval, metrics.tool_call
        )
        self.approvals = Approvals(self.config, self.gate, self.background, self.feed.approval, carry_on)
        self.encoder_warning = ""

    async def start(self) -> None:
        self.trainer.encoder, self.encoder_warning = await asyncio.to_thread(encoder.load, settings.HUB_ENCODER)
        await self.cluster.start(self.feed.hear)
        await self.config.load()
        await database.run(self.pricing.recall)
        await self.sync()
        await self.trainer.settled()

    async def sync(self) -> None:
        """Take up what other processes have changed, and let go of what has expired."""
        await self.config.refresh()
        await self.breakers.refresh()
        await self.call_health.refresh()
        await self.limits.spending.refresh()
        await self.unpriced.refresh()
        self.trainer.resume_if_due()
        self.unlogged.evict()
        self.held.kept.evict(MAX_HELD)
        self.files.unlogged.evict()
        self.instances.evict(settings.HUB_IDLE_SECONDS)

    async def close(self) -> None:
        self.call_health.close()
        await self.background.wait(STOP_SECONDS)
        await self.journal.close()
        with suppress(db.Error):
            await self.unpriced.close()
        await self.feed.close()
        await self.cluster.close()
        await self.instances.close()
        await self.resources.close()
        self.classify_threads.shutdown(wait=False)
        self.work_threads.close()

    def _take_up(self, snapshot: Snapshot) -> None:
        self.instances.keep(snapshot.registered_agents.values())
        self.trainer.follow(snapshot.examples, snapshot.roster)

    def _breaker_changed(self, agent: str, state: BreakerState) -> None:
        self.feed.breaker(agent, state)
        metrics.breaker(agent, state)
