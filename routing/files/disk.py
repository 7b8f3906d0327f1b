"""Keeps files from filling a disk, on which the database must still be able to grow and to be pruned."""

import logging
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.db import connection

from routing.errors import Unavailable

# Files leave a tenth of a disk free, or this much if that is less.
MAX_RESERVE_BYTES = 256 * 2**20
# SQLite needs room even to delete. This much is held in a file, in case something else fills the disk.
BALLAST_BYTES = 8 * 2**20

logger = logging.getLogger(__name__)

_lock = threading.Lock()
_bytes_being_written = 0


class NoRoom(Unavailable):
    def __init__(self) -> None:
        super().__init__("The hub has no room for files until an operator frees some of its disk.", retry_after=60)


def require_room(folder: Path, size: int) -> None:
    if not _has_room(folder, size + _bytes_being_written):
        logger.error("A file was refused, since the disk of %s is nearly full. `agenthub prune` makes room", folder)
        raise NoRoom


@contextmanager
def room_for(folder: Path, size: int) -> Iterator[None]:
    """Count the file against the free space while it is written, so that several at once cannot all fit."""
    global _bytes_being_written
    with _lock:
        require_room(folder, size)
        _bytes_being_written += size
    try:
        yield
    finally:
        with _lock:
            _bytes_being_written -= size


def sync(path: Path) -> None:
    """Make a file, or a folder's list of files, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def lay_ballast() -> None:
    ballast = _ballast()
    if connection.vendor != "sqlite" or (ballast.exists() and ballast.stat().st_size == BALLAST_BYTES):
        return
    if _has_room(ballast.parent, BALLAST_BYTES):
        with suppress(OSError):  # the next try may find room
            ballast.write_bytes(os.urandom(BALLAST_BYTES))  # zeros would take no room on a disk that compresses


def drop_ballast_if_full() -> None:
    ballast = _ballast()
    if ballast.exists() and shutil.disk_usage(ballast).free < BALLAST_BYTES:
        ballast.unlink(missing_ok=True)


def _ballast() -> Path:
    return Path(settings.HUB_DATA_DIR, "reserve")


def _has_room(folder: Path, size: int) -> bool:
    existing = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    usage = shutil.disk_usage(existing)
    return usage.free - size >= min(usage.total // 10, MAX_RESERVE_BYTES)
