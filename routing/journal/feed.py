"""Tells open dashboards and chats, on every worker, what has been committed."""

import asyncio
import hashlib
import json
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from channels.layers import get_channel_layer

from routing.breaker.rules import BreakerState
from routing.models import Decision, ToolCall
from routing.support.cluster import Cluster
from routing.support.tasks import BackgroundTasks

GROUP = "dashboard"
# A channel layer silently drops what its readers are too slow for. Few, larger messages all arrive.
FIRST_BATCH_SECONDS = 0.05
BUSY_BATCH_SECONDS = 0.25

FeedItem = dict[str, Any]


def group_of(owner: str) -> str:
    """The group that one caller's chat pages are in."""
    return f"caller.{hashlib.sha256(owner.encode()).hexdigest()}"


class Feed:
    """The channel layer reaches this worker's sockets, and Redis carries each batch to the other workers' layers.

    So while Redis is away, a socket can still open and receive its own worker's events.
    """

    def __init__(
        self, cluster: Cluster, background: BackgroundTasks, on_stop: Callable[[str, uuid.UUID], None]
    ) -> None:
        self._on_stop = on_stop
        self._cluster = cluster
        self._background = background
        self._items: list[FeedItem] = []
        self._sender: asyncio.Task[None] | None = None

    def decisions(self, decisions: Sequence[Decision]) -> None:
        self._publish([{"type": "decision", **decision.summary()} for decision in decisions])

    def breaker(self, agent: str, state: BreakerState) -> None:
        self._publish([{"type": "breaker", "name": agent, **state.as_dict()}])

    def conversation(self, owner: str, name: str) -> None:
        """A conversation changed outside its page: an approval was updated, or a reply outlived its socket."""
        self._publish([{"type": "conversation", "owner": owner, "conversation": name}])

    def approval(self, call: ToolCall) -> None:
        self.conversation(call.owner, call.conversation)

    def stop_reply(self, owner: str, decision: uuid.UUID) -> None:
        """Stop a reply, on whichever worker is writing it."""
        self._publish([{"type": "stop", "owner": owner, "decision": str(decision)}])

    def hear(self, batch: bytes) -> None:
        self._background.start(self._take(json.loads(batch)))

    async def close(self) -> None:
        if self._sender:
            await self._sender

    def _publish(self, items: list[FeedItem]) -> None:
        self._items += items
        if not self._sender or self._sender.done():
            self._sender = asyncio.create_task(self._send())

    async def _take(self, items: list[FeedItem]) -> None:
        for item in items:
            if item["type"] == "stop":
                self._on_stop(item["owner"], uuid.UUID(item["decision"]))
        await _deliver([item for item in items if item["type"] != "stop"])

    async def _send(self) -> None:
        await asyncio.sleep(FIRST_BATCH_SECONDS)
        while self._items:
            items = self._items
            self._items = []
            await self._take(items)
            if self._cluster.up:
                await self._cluster.publish(json.dumps(items).encode())
            if len(items) > 1 or self._items:
                await asyncio.sleep(BUSY_BATCH_SECONDS)


async def _deliver(items: list[FeedItem]) -> None:
    """The batch is serialised once, here, because the channel layer copies a message for each reader."""
    layer = get_channel_layer()
    shown = [item for item in items if item["type"] != "conversation"]
    batch = {
        "type": "feed.items",
        "text": json.dumps({"items": shown}),
        "decisions": " ".join(item["id"] for item in shown if item["type"] == "decision"),
        "approvals_changed": len(shown) < len(items),
    }
    await layer.group_send(GROUP, batch)
    for item in items:
        if item["type"] == "conversation":
            changed = {"type": "conversation.changed", "conversation": item["conversation"]}
            await layer.group_send(group_of(item["owner"]), changed)
