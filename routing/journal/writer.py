"""Writes decisions. Those that finish while a commit is under way share the next one."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date

from django.db import transaction

from agents.support import database
from routing.errors import Unavailable
from routing.journal.entry import Rows
from routing.models import Conversation, Decision, Exchange, Spend

MAX_BATCH = 200
# Most of a commit's cost is the same for one decision as for many, so a busy journal lets a few gather.
GATHER_SECONDS = 0.02
RETRY_SECONDS = 0.25

logger = logging.getLogger(__name__)

_pool = database.Pool(1, "journal")  # never behind a queue of reads

Entry = tuple[Rows, asyncio.Future[bool]]


class Journal:
    def __init__(self, on_commit: Callable[[Sequence[Decision]], None]) -> None:
        # While this is set the hub admits nobody, which is what bounds the backlog.
        self.stuck = False
        self._on_commit = on_commit
        self._waiting: list[Entry] = []
        self._writer: asyncio.Task[None] | None = None

    async def write(self, rows: Rows) -> None:
        """Returns once the rows are committed, so that a reply seen to complete is never missing from the log.

        If that takes too long the caller is told. Its request did run, so the rows still wait for the database.
        """
        committed: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((rows, committed))
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._drain())
        await asyncio.wait([committed], timeout=database.PATIENCE_SECONDS)
        if not committed.done():
            self._stall("it does not answer")
        if not (committed.done() and committed.result()):
            raise Unavailable("The hub could not record this request. Please try again shortly.")

    async def close(self) -> None:
        if self._writer and (await asyncio.wait([self._writer], timeout=database.PATIENCE_SECONDS))[1]:
            self._writer.cancel()
            logger.error("The hub is stopping with decisions that it could not write")

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            await self._commit(batch)
            if len(self._waiting) < MAX_BATCH and (self._waiting or len(batch) > 1):
                await asyncio.sleep(GATHER_SECONDS)

    async def _commit(self, batch: list[Entry]) -> None:
        if not (error := await self._outlast_outage([rows for rows, _ in batch])):
            for _, committed in batch:
                committed.set_result(True)
            self._on_commit([rows.decision for rows, _ in batch])
        elif len(batch) > 1:
            for entry in batch:  # one bad record must not take the others with it
                await self._commit([entry])
        else:
            logger.error("Decision %s could not be written: %s", batch[0][0].decision.pk, error)
            batch[0][1].set_result(False)

    async def _outlast_outage(self, batch: list[Rows]) -> Exception | None:
        """Tries until the database answers. Returns what it found wrong with the rows, if anything."""
        while True:
            try:
                await _pool.run(_insert, batch)
                fault = None
            except Exception as error:
                if _is_outage(error):
                    self._stall(str(error))
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                fault = error
            if self.stuck:
                logger.info("The database takes decisions again")
            self.stuck = False
            return fault

    def _stall(self, cause: str) -> None:
        if not self.stuck:
            logger.error("Requests are refused until the database takes decisions again: %s", cause)
        self.stuck = True


def _is_outage(error: Exception) -> bool:
    """By PostgreSQL's codes, class 54 is a value too large to index, and 25006 a server that has become a standby."""
    code = getattr(error.__cause__, "sqlstate", None) or ""
    return code == "25006" or (isinstance(error, database.OUTAGE) and not code.startswith("54"))


def _insert(batch: list[Rows]) -> None:
    """Rows that workers share are taken in order, so that two commits cannot deadlock."""
    conversations = {rows.conversation.pk: rows.conversation for rows in reversed(batch) if rows.conversation}
    exchanges = [rows.exchange for rows in batch if rows.exchange]
    for exchange in exchanges:
        exchange.pk = None  # an attempt that was rolled back has given it one, which another worker may now hold
    with transaction.atomic():
        Decision.objects.bulk_create([rows.decision for rows in batch])
        Conversation.objects.bulk_create(
            [conversations[pk] for pk in sorted(conversations)],
            update_conflicts=True,
            unique_fields=["id"],
            update_fields=["updated"],
        )
        Exchange.objects.bulk_create(exchanges)
        for (account, day), cost in sorted(_costs(batch).items()):
            Spend.add(account, day, cost)


def _costs(batch: list[Rows]) -> dict[tuple[str, date], float]:
    costs: dict[tuple[str, date], float] = defaultdict(float)
    for rows in batch:
        if rows.decision.cost:
            costs[rows.account, rows.decision.created.date()] += rows.decision.cost
    return costs
