"""Writes decisions. Those that finish while a commit is under way share the next one."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from django.db import transaction

from agents.marks import Marks
from agents.support import database
from routing.errors import Unrecorded
from routing.journal import contents, tombstones
from routing.journal.entry import JournalEntry
from routing.journal.observations import observations_of
from routing.journal.search import index
from routing.marks.storing import stored_row
from routing.models import Approval, Conversation, Decision, Exchange, LearnedExample, TurnTicket
from routing.models.inserts import insert
from routing.spend import ledger
from routing.support.sized_work import run_by_size

MAX_BATCH = 200
# Most of a commit's cost is the same for one decision as for many, so a busy journal lets a few gather.
GATHER_SECONDS = 0.02
# With fewer at hand, gathering would only make one caller wait because another is there.
BUSY_ENTRIES = 4
RETRY_SECONDS = 0.25

logger = logging.getLogger(__name__)

PendingEntry = tuple[JournalEntry, asyncio.Future[bool]]


class Journal:
    def __init__(self, on_commit: Callable[[Sequence[Decision]], None]) -> None:
        # While this is set the hub admits nobody, which is what bounds the backlog.
        self.stuck = False
        self._on_commit = on_commit
        self._pool = database.DatabasePool(1, "journal")  # never behind a queue of reads
        self._waiting: list[PendingEntry] = []
        self._last_commit = 0.0
        # The digests of the configuration's own contents that are stored. Those are never removed.
        self._lasting: set[str] = set()
        self._writer: asyncio.Task[None] | None = None

    async def write(self, entry: JournalEntry, *, may_have_acted: bool = False) -> None:
        """Returns once the rows are committed, so that a reply seen to complete is never missing from the log.

        If that takes too long the caller is told. Its request did run, so the rows still wait for the database.
        """
        entry = entry.as_stored()
        # Not on the journal's own thread, where a long text would hold up everybody's commit.
        length = len(entry.decision.message) + len(entry.decision.response)
        new = {digest: value for digest, value in entry.contents.items() if digest not in self._lasting}
        entry = replace(entry, contents=new, words=await run_by_size(length, index.words_of, entry.decision))
        committed: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((entry, committed))
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._drain())
        await self._wait_while_moving(committed)
        if not committed.done():
            self._stall("it does not answer")
        if not (committed.done() and committed.result()):
            raise Unrecorded(may_have_acted=may_have_acted)

    async def write_unanswered(
        self, conversation: Conversation, exchange: Exchange, marks: Marks, began: datetime
    ) -> None:
        """Store a message ahead of its reply. On the journal's thread, it cannot follow the entry that replaces it."""
        await self._pool.run_with_timeout(
            _insert_unanswered, stored_row(conversation, marks), stored_row(exchange, marks), began
        )

    async def close(self) -> None:
        if self._writer:
            await asyncio.wait([self._writer], timeout=database.TIMEOUT_SECONDS)
            if self._writer.cancel():
                logger.error("The hub is stopping with decisions that it could not write")
        self._pool.close()

    async def _wait_while_moving(self, committed: asyncio.Future[bool]) -> None:
        """A long backlog that keeps moving is no outage."""
        seconds_left: float = database.TIMEOUT_SECONDS
        while seconds_left > 0 and not committed.done():
            await asyncio.wait([committed], timeout=seconds_left)
            seconds_left = self._last_commit + database.TIMEOUT_SECONDS - time.monotonic()

    async def _drain(self) -> None:
        while self._waiting:
            batch = self._waiting[:MAX_BATCH]
            del self._waiting[:MAX_BATCH]
            await self._commit(batch)
            is_busy = len(batch) + len(self._waiting) >= BUSY_ENTRIES
            if is_busy and len(self._waiting) < MAX_BATCH:
                await asyncio.sleep(GATHER_SECONDS)

    async def _commit(self, batch: list[PendingEntry]) -> None:
        result = await self._outlast_outage([entry for entry, _ in batch])
        if not isinstance(result, Exception):
            self._last_commit = time.monotonic()
            for _, committed in batch:
                committed.set_result(True)
            self._note_lasting([entry for entry, _ in batch], result)
            self._on_commit(result)
        elif len(batch) > 1:
            for entry in batch:  # one bad record must not take the others with it
                await self._commit([entry])
        else:
            logger.error("Decision %s could not be written: %s", batch[0][0].decision.pk, result)
            batch[0][1].set_result(False)

    def _note_lasting(self, batch: list[JournalEntry], stored: list[Decision]) -> None:
        if len(stored) == len(batch):  # or else a caller has been erased, and their entry left out
            for entry in batch:
                self._lasting.update(digest for digest, (owner, _) in entry.contents.items() if not owner)

    async def _outlast_outage(self, batch: list[JournalEntry]) -> list[Decision] | Exception:
        """Tries until the database answers. Returns what was stored, or else what it found wrong with the rows."""
        result: list[Decision] | Exception
        while True:
            try:
                result = await self._pool.run(_write, batch)
            except Exception as error:
                if database.is_outage(error):
                    self._stall(str(error))
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                result = error
            if self.stuck:
                logger.info("The database takes decisions again")
            self.stuck = False
            return result

    def _stall(self, cause: str) -> None:
        if not self.stuck:
            logger.error("Requests are refused until the database takes decisions again: %s", cause)
        self.stuck = True


@transaction.atomic
def _write(batch: list[JournalEntry]) -> list[Decision]:
    gone = tombstones.erased_since(min(entry.began for entry in batch))
    kept: list[JournalEntry] = []
    erased: list[JournalEntry] = []
    for entry in batch:
        gone.unquote(entry.decision, entry.began)
        (erased if gone.covers(entry.decision.owner, entry.began) else kept).append(entry)
    _insert(kept)
    _update_related(kept)
    queued = [entry.decision.pk for entry in batch if entry.is_queued]
    if queued:
        TurnTicket.objects.filter(decision__in=queued).delete()
    ledger.record([entry.bill for entry in batch])
    if erased:
        tombstones.remove_traces(erased)
    return [entry.decision for entry in kept]


def _insert(batch: list[JournalEntry]) -> None:
    """Rows that workers share are taken in order, so that two commits cannot deadlock."""
    conversations = {entry.conversation.pk: entry.conversation for entry in reversed(batch) if entry.conversation}
    insert([entry.decision for entry in batch])
    index.add((entry.decision, entry.words) for entry in batch)
    _save_conversations([conversations[pk] for pk in sorted(conversations)])
    announced = [entry.decision.pk for entry in batch if entry.is_announced]
    if announced:
        Exchange.objects.filter(decision__in=announced, unanswered=True).delete()
    insert([entry.exchange for entry in batch if entry.exchange])
    contents.save({digest: value for entry in batch for digest, value in entry.contents.items()})
    insert([row for entry in batch for row in observations_of(entry)])
    verdicts = [entry.verdict for entry in batch if entry.verdict]
    if verdicts:
        LearnedExample.objects.bulk_create(verdicts)


def _save_conversations(conversations: list[Conversation]) -> None:
    insert(conversations, on_conflict="(id) do update set updated = excluded.updated")


@transaction.atomic
def _insert_unanswered(conversation: Conversation, exchange: Exchange, began: datetime) -> None:
    if not tombstones.erased_since(began).covers(conversation.owner, began):
        _save_conversations([conversation])
        exchange.save()


def _update_related(batch: list[JournalEntry]) -> None:
    for entry in batch:
        if entry.decision.follows:
            approval = Approval.objects.filter(pk=entry.decision.follows)
            approval.update(follow_on=entry.decision.pk, reply=entry.approval_reply)
    retried = [entry.retries for entry in batch if entry.retries]
    if retried:
        Exchange.objects.filter(decision__in=retried).update(retried=True)
