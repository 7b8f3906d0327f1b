"""Files that are stored: a row says whose each is, and Django's default storage has the bytes. All of this blocks."""

import io
import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from django.core.files import File as StorageFile
from django.core.files.storage import FileSystemStorage, default_storage
from django.db.models import QuerySet

from routing.files import disk
from routing.models import StoredFile

BATCH = 50

_FOLDER = re.compile("[0-9a-f]{2}")
_NAME = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def folder() -> Path | None:
    """Where the storage is, if that is on a disk."""
    return Path(default_storage.location) if isinstance(default_storage, FileSystemStorage) else None


def write(row: StoredFile, content: IO[bytes] | bytes) -> None:
    """Save the row first, so that a crash never leaves bytes that nothing would remove. Raises `NoRoom`."""
    on_disk = folder()
    with disk.room_for(on_disk, row.size) if on_disk else nullcontext():
        write_into_reserve(row, content)


def write_into_reserve(row: StoredFile, content: IO[bytes] | bytes) -> None:
    """Write however little room that leaves, as a restore must."""
    stream = io.BytesIO(content) if isinstance(content, bytes) else content
    stream.seek(0)
    default_storage.save(row.path, StorageFile(stream))
    on_disk = folder()
    if on_disk:
        path = on_disk / row.path
        with suppress(FileNotFoundError):  # erased meanwhile
            disk.sync(path)
        disk.sync(path.parent)


def remove_bytes(row: StoredFile) -> None:
    default_storage.delete(row.path)


def open_bytes(row: StoredFile) -> IO[bytes] | None:
    """Open the file, or return None unless it is whole. It may be on its way, or a crash may have cut it short."""
    try:
        content = default_storage.open(row.path)
        if content.size == row.size:
            return content
    except FileNotFoundError:
        return None
    content.close()
    return None


def remove_in_batches(rows: QuerySet[StoredFile]) -> Iterator[int]:
    """The bytes go before their row, so that this can be run again if it is cut short."""
    while batch := list(rows.order_by()[:BATCH]):
        for row in batch:
            remove_bytes(row)
        StoredFile.objects.filter(pk__in=[row.pk for row in batch]).delete()
        for row in batch:  # one that was written in between still found its row, and so stayed
            remove_bytes(row)
        yield len(batch)


def remove(rows: QuerySet[StoredFile]) -> int:
    return sum(remove_in_batches(rows))


def remove_strays(before: datetime) -> Iterator[bool]:
    """Remove the bytes that have no row, a folder at a time.

    Newer ones are left, since a command that was given the wrong database would take every file for a stray.
    """
    try:
        folders, _ = default_storage.listdir("")
    except (FileNotFoundError, NotImplementedError):
        return
    for prefix in filter(_FOLDER.fullmatch, folders):
        names = set(filter(_NAME.fullmatch, default_storage.listdir(prefix)[1]))
        rows = StoredFile.objects.filter(pk__range=(prefix.ljust(32, "0"), prefix.ljust(32, "f")))
        for name in names.difference(map(str, rows.values_list("pk", flat=True))):
            with suppress(FileNotFoundError):
                if default_storage.get_modified_time(f"{prefix}/{name}") < before:
                    default_storage.delete(f"{prefix}/{name}")
        yield True
