"""Writes decisions. Those that finish while a commit is under way share the next one."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date

from django import db
from django.db import transaction

from agents import database
from routing.errors import Unavailable
from routing.models import Conversation, Decision, Exchange, Spend
from routing.record import Rows

MAX_BATCH = 200
# While the database is locked, full or away, this many decisions wait for it.
MAX_BACKLOG = 2000
RETRY_SECONDS = 1

logger = logging.getLogger(__name__)

Entry = tuple[Rows, asyncio.Future[bool]]


class Journal:
    def __init__(self, on_commit: Callable[[Sequence[Decision]], None]) -> None:
        self._on_commit = on_commit
        self._waiting: list[Entry] = []
        self._writer: asyncio.Task[None] | None = None

    async def write(self, rows: Rows) -> None:
        """Returns once the rows are committed, so that a reply seen to complete is never missing from the log."""
        committed: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((rows, committed))
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._drain())
        if not await asyncio.shield(committed):
            raise Unavailable("The hub could not record this request. Please try again shortly.")

    async def close(self) -> None:
        if self._writer and (await asyncio.wait([self._writer], timeout=3 * RETRY_SECONDS))[1]:
            self._writer.cancel()
            logger.error("The hub is stopping with decisions that it could not write")

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            await self._commit(batch)

    async def _commit(self, batch: list[Entry]) -> None:
        try:
            await database.run(_insert, [rows for rows, _ in batch])
        except (db.OperationalError, db.InterfaceError) as error:
            # The callers are told now. Their requests did run, so the decisions are still owed to the log.
            logger.error("%d decision(s) are waiting for the database: %s", len(batch) + len(self._waiting), error)
            _resolve([*batch, *self._waiting], written=False)
            self._waiting = [*batch, *self._waiting][-MAX_BACKLOG:]
            await asyncio.sleep(RETRY_SECONDS)
        except Exception as error:
            if len(batch) == 1:
                logger.error("Decision %s could not be written: %s", batch[0][0].decision.pk, error)
                _resolve(batch, written=False)
                return
            for entry in batch:  # one bad record must not take the others with it
                await self._commit([entry])
        else:
            _resolve(batch, written=True)
            self._on_commit([rows.decision for rows, _ in batch])


def _resolve(entries: list[Entry], *, written: bool) -> None:
    for _, committed in entries:
        if not committed.done():
            committed.set_result(written)


def _insert(batch: list[Rows]) -> None:
    conversations = {rows.conversation.pk: rows.conversation for rows in reversed(batch) if rows.conversation}
    with transaction.atomic():
        Decision.objects.bulk_create([rows.decision for rows in batch])
        Conversation.objects.bulk_create(
            conversations.values(), update_conflicts=True, unique_fields=["id"], update_fields=["updated"]
        )
        Exchange.objects.bulk_create([rows.exchange for rows in batch if rows.exchange])
        for (account, day), cost in _costs(batch).items():
            Spend.add(account, day, cost)


def _costs(batch: list[Rows]) -> dict[tuple[str, date], float]:
    costs: dict[tuple[str, date], float] = defaultdict(float)
    for rows in batch:
        if rows.decision.cost:
            costs[rows.account, rows.decision.created.date()] += rows.decision.cost
    return costs
