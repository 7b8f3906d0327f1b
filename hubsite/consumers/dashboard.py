"""Streams decisions, breaker changes and approvals to staff, with fresh figures every few seconds."""

from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from agents import database
from agents.text import excerpt
from hubsite.consumers.base import SignedInConsumer
from hubsite.pages.approvals import PENDING
from routing import feed
from routing.figures.status import PERIODS, through_time
from routing.hub import running_hub
from routing.models import Approval, Decision
from routing.snapshot import Snapshot

FEED_LENGTH = 200
SHOWN_APPROVALS = 5
# A decision is stamped a moment before it is committed, so each catch-up reaches back over the last one.
OVERLAP = timedelta(seconds=10)


class DashboardConsumer(SignedInConsumer):
    staff_only = True
    _caught_up: datetime | None = None
    _period = "1h"

    async def opened(self) -> None:
        await self.join(feed.GROUP)
        await self.receive(self.scope["query_string"].decode().removeprefix("period="))

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """A page says only which period it wants."""
        if (period := (text_data or "").strip('"')) in PERIODS:
            self._period = period
        await self.tick()

    async def tick(self) -> None:
        """Catch up from the log, which covers a reconnect and other processes. The page drops repeats by id."""
        now, hub = timezone.now(), await running_hub()
        items = await database.run(catch_up, hub.snapshot, self._period, self._caught_up)
        self._caught_up = now
        await self.send_json({"items": items})

    async def feed_items(self, event: dict[str, Any]) -> None:
        items = [item for item in event["items"] if item["type"] != "conversation"]
        if len(items) < len(event["items"]):
            items.append(await database.run(_approvals))
        await self.send_json({"items": items})


def catch_up(snapshot: Snapshot, period: str, since: datetime | None) -> list[dict[str, Any]]:
    decisions = Decision.objects.defer("response", "steps")
    if since:
        decisions = decisions.filter(created__gte=since - OVERLAP)
    return [
        {"type": "status", **through_time(snapshot.agents.values(), period)},
        _approvals(),
        *({"type": "decision", **decision.summary()} for decision in reversed(decisions[:FEED_LENGTH])),
    ]


def _approvals() -> dict[str, Any]:
    pending = list(Approval.pending().select_related("call").reverse()[:PENDING])
    shown = [{"summary": str(each), "args": excerpt(each.shown_args, 200)} for each in pending[:SHOWN_APPROVALS]]
    return {"type": "approvals", "ids": [str(each.pk) for each in pending], "shown": shown}
