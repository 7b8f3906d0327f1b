"""Whether this worker can take a request at all: not stopping, not full, and able to write the decision."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import db
from django.conf import settings

from agents.models import ConfigToken
from agents.support import database
from routing.errors import DatabaseDown, Overloaded, Stopping, Unavailable
from routing.journal.writer import Journal
from routing.stats import metrics


class Readiness:
    def __init__(self, journal: Journal) -> None:
        self.stopping = False
        self._journal = journal
        self._writable = True
        self.in_flight = 0

    @contextmanager
    def admit(self, *, always: bool = False) -> Iterator[None]:
        """Turns away at once what the hub could not serve or not record."""
        refusal = None if always else self._refusal()
        if refusal:
            metrics.rejection(refusal.code)
            raise refusal
        self.in_flight += 1
        try:
            yield
        finally:
            self.in_flight -= 1

    async def can_record(self) -> bool:
        """Try a write that changes nothing, since a locked or read-only database still answers a read."""
        if self._journal.stuck:
            return False
        try:
            await database.run_with_timeout(ConfigToken.objects.filter(pk=0).update, id=0)
            self._writable = True
        except db.Error:
            self._writable = False
        return self._writable

    def _refusal(self) -> Unavailable | None:
        if self.stopping:
            return Stopping()
        if self._journal.stuck or not self._writable:
            return DatabaseDown()
        if self.in_flight >= settings.HUB_MAX_REQUESTS:
            return Overloaded()
        return None
