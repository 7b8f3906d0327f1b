"""Streams decisions, breaker changes and approvals to staff, with fresh figures every few seconds."""

import asyncio
import json
import time
from collections import deque
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils import timezone

from agents.support import database
from agents.support.text import excerpt
from hubsite.auth import sessions
from hubsite.boot.running import running_hub
from hubsite.consumers.base import SignedInConsumer
from routing.gate.inbox import PENDING
from routing.journal import feed
from routing.models import Approval, Decision
from routing.models.decision import READ_TEXT
from routing.stats.status import PERIODS, through_time

FEED_LENGTH = 200
SHOWN_APPROVALS = 5
SHARED_SECONDS = 1
# A decision that is younger than this may still be on its way through the feed.
FEED_DELAY = timedelta(seconds=2 * feed.BUSY_BATCH_SECONDS)
# A socket remembers so many of the decisions that it has sent, which covers that delay on a busy hub.
REMEMBERED = 5 * FEED_LENGTH


@dataclass(frozen=True)
class DashboardUpdate:
    """The figures and the approvals, ready to send, and the ids of the newest decisions."""

    text: str
    newest: frozenset[str]


_shared_updates: dict[tuple[str, bool], tuple[float, asyncio.Task[DashboardUpdate]]] = {}


class DashboardConsumer(SignedInConsumer):
    reads_text = False
    _period = "1h"

    async def is_admitted(self) -> bool:
        is_staff, self.reads_text = await database.run_with_timeout(self._read_rights)
        return is_staff

    async def opened(self) -> None:
        self._sent: deque[str] = deque(maxlen=REMEMBERED)
        await self.join(feed.GROUP)
        await self.receive(self.scope["query_string"].decode().removeprefix("period="))

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """A page says only which period it wants."""
        if (period := (text_data or "").strip('"')) in PERIODS:
            self._period = period
        await self._catch_up(await _read_update(self._period, self.reads_text))

    async def tick(self) -> None:
        """Sockets tick together, so that many dashboards cost the database what one does."""
        view = (self._period, self.reads_text)
        made, looking = _shared_updates.get(view, (0, None))
        if not looking or time.monotonic() - made > SHARED_SECONDS:
            looking = asyncio.create_task(_read_update(*view, has_feed=True))
            _shared_updates[view] = (time.monotonic(), looking)
        await self._catch_up(await asyncio.shield(looking))

    async def feed_items(self, event: dict[str, Any]) -> None:
        self._sent.extend(event["decisions"].split())
        if self.reads_text:
            await self.send(event["text"])
        else:
            await self._send_items(json.loads(event["text"])["items"])
        if event["approvals_changed"]:
            await self._send_items([await database.run(_approvals, self.reads_text)])

    async def _catch_up(self, update: DashboardUpdate) -> None:
        """The log has what the feed missed, as over a reconnect. The page drops repeats by id."""
        missed = update.newest.difference(self._sent)
        self._sent.extend(missed)
        await self.send(update.text)
        if missed:
            await self._send_items(await database.run(_decisions, missed))

    async def _send_items(self, items: list[feed.FeedItem]) -> None:
        if not self.reads_text:
            items = [item | {"message": "", "reason": ""} if item["type"] == "decision" else item for item in items]
        await self.send_json({"items": items})

    def _read_rights(self) -> tuple[bool, bool]:
        """Return whether the user is staff, and whether they may read what people wrote."""
        user = sessions.request_of(self.headers).user
        return user.is_staff, user.has_perm(READ_TEXT)


async def _read_update(period: str, with_text: bool, *, has_feed: bool = False) -> DashboardUpdate:
    """Read an update. For a socket that `has_feed` already, it leaves out the decisions that the feed may yet bring."""
    hub = await running_hub()
    agents = hub.snapshot.agents.values()
    status = {"type": "status", "training_trouble": hub.services.trainer.trouble}

    def read() -> DashboardUpdate:
        items = [status | through_time(agents, period, with_text=with_text), _approvals(with_text)]
        decisions = Decision.objects.all()
        if has_feed:
            decisions = decisions.filter(created__lt=timezone.now() - FEED_DELAY)
        newest = decisions.values_list("pk", flat=True)[:FEED_LENGTH]
        return DashboardUpdate(json.dumps({"items": items}), frozenset(map(str, newest)))

    return await database.run(read)


def _decisions(ids: frozenset[str]) -> list[feed.FeedItem]:
    found = Decision.objects.filter(pk__in=ids).defer("response", "steps", "transcript").reverse()
    return [{"type": "decision", **decision.summary()} for decision in found]


def _approvals(with_text: bool) -> feed.FeedItem:
    pending = list(Approval.pending_for_staff().select_related("call").reverse()[:PENDING])
    shown = []
    for approval in pending[:SHOWN_APPROVALS]:
        args = excerpt(approval.shown_args, 200) if with_text else ""
        shown.append({"summary": str(approval), "args": args})
    return {"type": "approvals", "ids": [str(each.pk) for each in pending], "shown": shown}
