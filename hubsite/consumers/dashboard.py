"""Streams decisions and breaker changes to staff."""

from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from agents import database
from agents.text import excerpt
from hubsite.consumers.base import SignedInConsumer
from hubsite.pages.approvals import PENDING
from routing import feed
from routing.hub import running_hub
from routing.models import Approval, Decision
from routing.snapshot import Snapshot
from routing.status import status

FEED_LENGTH = 100
SHOWN_APPROVALS = 5
PERIOD = timedelta(hours=24)
# A decision is stamped a moment before it is committed, so each catch-up reaches back over the last one.
OVERLAP = timedelta(seconds=10)


class DashboardConsumer(SignedInConsumer):
    _caught_up: datetime | None = None

    staff_only = True

    async def opened(self) -> None:
        await self.join(feed.GROUP)
        await self.tick()

    async def tick(self) -> None:
        """Catch up from the log, which covers a reconnect and other processes. The page drops repeats by id."""
        now = timezone.now()
        items = await database.run(_catch_up, (await running_hub()).snapshot, self._caught_up, now)
        self._caught_up = now
        await self.send_json({"items": items})

    async def feed_items(self, event: dict[str, Any]) -> None:
        items = [item for item in event["items"] if item["type"] != "approval"]
        if len(items) < len(event["items"]):
            items.append(await database.run(_approvals))
        await self.send_json({"items": items})


def _catch_up(snapshot: Snapshot, since: datetime | None, now: datetime) -> list[dict[str, Any]]:
    decisions = Decision.objects.defer("response", "steps")
    if since:
        decisions = decisions.filter(created__gte=since - OVERLAP)
    return [
        {"type": "status", "now": now.timestamp(), **status(snapshot.agents.values(), now - PERIOD)},
        _approvals(),
        *({"type": "decision", **decision.summary()} for decision in reversed(decisions[:FEED_LENGTH])),
    ]


def _approvals() -> dict[str, Any]:
    pending = list(Approval.pending().select_related("call").reverse()[:PENDING])
    shown = [{"summary": str(each), "args": excerpt(each.shown_args, 200)} for each in pending[:SHOWN_APPROVALS]]
    return {"type": "approvals", "ids": [str(each.pk) for each in pending], "shown": shown}
