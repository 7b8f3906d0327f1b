"""Tells staff and approvers what waits for them, for the badge and the inbox. It sends no text."""

from typing import Any

from agents.support import database
from hubsite.consumers.base import SignedInConsumer
from routing.gate.deciders import Decider
from routing.gate.inbox import Inbox


class ApprovalsConsumer(SignedInConsumer):
    _waiting: dict[str, Any] | None = None
    _sent: dict[str, Any] | None = None

    async def is_admitted(self) -> bool:
        if not await super().is_admitted():
            return False
        self._waiting = await database.run_with_timeout(self._read_inbox)
        return self._waiting is not None

    async def opened(self) -> None:
        await self.tick()

    async def tick(self) -> None:
        if self._waiting != self._sent:
            self._sent = self._waiting
            await self.send_json(self._waiting)

    def _read_inbox(self) -> dict[str, Any] | None:
        inbox = Inbox(Decider.of(self.access.caller))
        if not inbox.exists:
            return None
        return {"type": "waiting", "count": len(inbox.to_decide), "ids": [str(pk) for pk in inbox.listed]}
