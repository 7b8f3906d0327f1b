"""Tells open dashboards and chats what has been committed."""

import asyncio
import hashlib
import logging
from collections.abc import Sequence
from typing import Any

from channels.layers import get_channel_layer

from routing.breaker.rules import State
from routing.models import Decision, ToolCall

GROUP = "dashboard"
# A channel layer silently drops what its readers are too slow for. Few, larger messages all arrive.
BATCH_SECONDS = 0.05

logger = logging.getLogger(__name__)


def group_of(owner: str) -> str:
    """The group that one caller's chat pages are in."""
    return f"caller.{hashlib.sha256(owner.encode()).hexdigest()}"


class Feed:
    def __init__(self) -> None:
        self._items: list[dict[str, Any]] = []
        self._sender: asyncio.Task[None] | None = None

    def decisions(self, decisions: Sequence[Decision]) -> None:
        self._publish([{"type": "decision", **decision.summary()} for decision in decisions])

    def breaker(self, agent: str, state: State) -> None:
        self._publish([{"type": "breaker", "name": agent, **state.as_dict()}])

    def conversation(self, owner: str, name: str) -> None:
        """It changed without its page: an approval moved on, or a reply outlived its socket."""
        self._publish([{"type": "conversation", "owner": owner, "conversation": name}])

    def approval(self, call: ToolCall) -> None:
        self.conversation(call.owner, call.conversation)

    async def close(self) -> None:
        if self._sender:
            await self._sender

    def _publish(self, items: list[dict[str, Any]]) -> None:
        self._items += items
        if not self._sender or self._sender.done():
            self._sender = asyncio.create_task(self._send())

    async def _send(self) -> None:
        while self._items:
            await asyncio.sleep(BATCH_SECONDS)
            items, self._items = self._items, []
            try:
                await get_channel_layer().group_send(GROUP, {"type": "feed.items", "items": items})
                for item in items:
                    if item["type"] == "conversation":
                        changed = {"type": "conversation.changed", "conversation": item["conversation"]}
                        await get_channel_layer().group_send(group_of(item["owner"]), changed)
            except Exception as error:
                logger.warning("The live feed could not be sent, so dashboards will catch up later: %s", error)
