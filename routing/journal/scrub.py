"""Clears deleted text out of SQLite's files: the index of words, the gaps in pages, and the write-ahead log."""

import logging
import shutil
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from django import db
from django.db import connection

from routing.errors import Conflict
from routing.files import disk, unfinished
from routing.journal.pacing import paced
from routing.journal.search import index

# For a reader of the database, such as a backup, to finish.
WAIT_SECONDS = 20
# Emptying the log holds up every writer while it waits, so each try is brief.
TRY_MILLISECONDS = 100
PAUSE_SECONDS = 0.2
# A running hub spends at most this share of its time on the index.
COMPACTION_SHARE = 0.01
# Rewriting holds up every writer. This much takes well under the time for which a request waits.
MAX_REWRITTEN_BYTES = 128 * 2**20

logger = logging.getLogger(__name__)


def finish() -> None:
    """For a command that has deleted rows. Raises `Conflict` if their text cannot be cleared just now."""
    unfinished.remove_abandoned()
    for _ in paced(index.compact()):
        pass
    _rewrite()
    deadline = time.monotonic() + WAIT_SECONDS
    while not empty_log():
        if time.monotonic() > deadline:
            raise Conflict(
                f"the rows are deleted, but their text is still in {connection.settings_dict['NAME']} and its -wal "
                "file, because another program is reading the database. Run this again once that has finished."
            )
        time.sleep(PAUSE_SECONDS)


def _rewrite() -> None:
    """When SQLite moves a row to another page it may leave a copy in the gap, which deleting the row does not clear."""
    if connection.vendor != "sqlite":
        return
    path = Path(connection.settings_dict["NAME"])
    with connection.cursor() as cursor:
        pages, free_pages, page_size = (
            cursor.execute(f"pragma {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        size = (pages - free_pages) * page_size
        empty_log()
        if size <= MAX_REWRITTEN_BYTES and shutil.disk_usage(path).free > 3 * size:
            time.sleep(PAUSE_SECONDS)  # for the writers that are waiting already
            cursor.execute("vacuum")
        else:
            logger.warning(
                "The database is too large to rewrite while a hub may be serving, or for its disk, so a few fragments "
                "of deleted text may be left in it. To clear them, stop the hub and run: sqlite3 %s vacuum",
                path,
            )


class Scrubber:
    """Clears the index and the log in a running hub, after its own deletions and a stopped command's."""

    def __init__(self) -> None:
        self.log_has_deleted_text = True
        self._compaction_due = 0.0

    def steps(self) -> Iterator[bool]:
        unfinished.remove_abandoned()
        started = time.monotonic()
        if started >= self._compaction_due:
            for step in index.compact():
                self.log_has_deleted_text = True
                yield step
            self._compaction_due = started + (time.monotonic() - started) / COMPACTION_SHARE
        if self.log_has_deleted_text:
            self.log_has_deleted_text = not empty_log()


def empty_log() -> bool:
    """Move the log's pages into the database and cut it to nothing. Returns False if a reader still needs them."""
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        [usual_wait] = cursor.execute("pragma busy_timeout").fetchone()
        cursor.execute(f"pragma busy_timeout = {TRY_MILLISECONDS}")
        try:
            is_busy, _, _ = cursor.execute("pragma wal_checkpoint(truncate)").fetchone()
        finally:
            cursor.execute(f"pragma busy_timeout = {usual_wait}")
    return not is_busy


def make_room_after(error: db.Error) -> bool:
    """If a deletion failed on a full disk, free what can be freed. Returns whether a smaller one is worth trying."""
    if getattr(error.__cause__, "sqlite_errorcode", None) != sqlite3.SQLITE_FULL or connection.in_atomic_block:
        return False
    disk.drop_ballast_if_full()
    empty_log()
    return True
