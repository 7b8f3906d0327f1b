"""The order of a conversation's requests, on every worker. It is kept in the database, since Redis may be away."""

import asyncio
import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django import db
from django.db import transaction
from django.utils import timezone

from agents.support import database
from routing.models import TurnTicket
from routing.models.locks import lock_until_commit

LEASE_SECONDS = 10
FIRST_POLL_SECONDS = 0.02
MAX_POLL_SECONDS = 0.25


@dataclass(eq=False)
class Ticket:
    conversation: uuid.UUID
    decision: uuid.UUID
    number: int = 0
    # Set once it has its number, or has given up.
    joined: asyncio.Event = field(default_factory=asyncio.Event)
    left: asyncio.Event = field(default_factory=asyncio.Event)


class TurnQueue:
    def __init__(self) -> None:
        self._held: dict[uuid.UUID, list[Ticket]] = defaultdict(list)

    async def join(self, ticket: Ticket) -> None:
        """Give the ticket its number. A worker's requests join one at a time, so that they keep their order."""
        earlier = list(self._held[ticket.conversation])
        self._held[ticket.conversation].append(ticket)
        try:
            for other in earlier:
                await other.joined.wait()
            ticket.number = await database.run_with_timeout(_insert, ticket)
        finally:
            ticket.joined.set()

    async def wait(self, ticket: Ticket) -> None:
        """Wait until every earlier request of the conversation has written its decision, or its worker has died."""
        for other in list(self._held[ticket.conversation]):
            if 0 < other.number < ticket.number:
                await other.left.wait()
        pause = FIRST_POLL_SECONDS
        while await database.run_with_timeout(_is_behind_another, ticket):
            await asyncio.sleep(pause)
            pause = min(2 * pause, MAX_POLL_SECONDS)

    def leave(self, ticket: Ticket) -> None:
        """Let this worker's later requests go on. The journal removes the row, or else its lease runs out."""
        ticket.left.set()
        self._held[ticket.conversation].remove(ticket)
        if not self._held[ticket.conversation]:
            del self._held[ticket.conversation]

    async def renew(self) -> None:
        held = [ticket.decision for tickets in self._held.values() for ticket in tickets]
        if held:
            with suppress(db.Error):
                await database.run(TurnTicket.objects.filter(decision__in=held).update, lease=_new_lease())


def remove_lapsed() -> None:
    lapsed = TurnTicket.objects.filter(lease__lt=timezone.now() - timedelta(hours=1))
    if lapsed.exists():
        lapsed.delete()


def _new_lease() -> datetime:
    return timezone.now() + timedelta(seconds=LEASE_SECONDS)


@transaction.atomic
def _insert(ticket: Ticket) -> int:
    """Take the next number under a lock. Otherwise a later one could commit first, and look first in line."""
    lock_until_commit(f"turn {ticket.conversation}")
    return TurnTicket.objects.create(conversation=ticket.conversation, decision=ticket.decision, lease=_new_lease()).pk


def _is_behind_another(ticket: Ticket) -> bool:
    return TurnTicket.live(ticket.conversation).filter(pk__lt=ticket.number).exists()
