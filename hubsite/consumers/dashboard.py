"""Streams decisions and breaker changes to staff."""

from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from agents import database
from hubsite.consumers.base import SignedInConsumer
from routing import feed
from routing.models import Decision
from routing.status import status

FEED_LENGTH = 100
PERIOD = timedelta(hours=24)
# A decision is stamped a moment before it is committed, so each catch-up reaches back over the last one.
OVERLAP = timedelta(seconds=10)


class DashboardConsumer(SignedInConsumer):
    _caught_up: datetime | None = None

    def admits(self, user: User) -> bool:
        return user.is_staff

    async def opened(self) -> None:
        self.groups = [feed.GROUP]  # which Channels leaves on disconnect
        await self.channel_layer.group_add(feed.GROUP, self.channel_name)
        await self.tick()

    async def tick(self) -> None:
        """Catch up from the log, which covers a reconnect and other processes. The page drops repeats by id."""
        now = timezone.now()
        items = await database.run(_catch_up, self._caught_up, now)
        self._caught_up = now
        await self.send_json({"items": items})

    async def feed_items(self, event: dict[str, Any]) -> None:
        await self.send_json({"items": event["items"]})


def _catch_up(since: datetime | None, now: datetime) -> list[dict[str, Any]]:
    decisions = Decision.objects.defer("response", "steps")
    if since:
        decisions = decisions.filter(created__gte=since - OVERLAP)
    return [
        {"type": "status", "now": now.timestamp(), **status(now - PERIOD)},
        *({"type": "decision", **decision.summary()} for decision in reversed(decisions[:FEED_LENGTH])),
    ]
