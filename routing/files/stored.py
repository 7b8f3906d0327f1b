"""Files that are stored: a row says whose each is, and Django's default storage has the bytes. All of this blocks."""

import io
from collections.abc import Iterator
from typing import IO

from django.core.files import File as StorageFile
from django.core.files.storage import default_storage
from django.db.models import QuerySet

from routing.models import StoredFile

BATCH = 50


def write(row: StoredFile, content: IO[bytes] | bytes) -> None:
    """The row is saved first, so that a crash never leaves bytes that nothing would remove."""
    stream = io.BytesIO(content) if isinstance(content, bytes) else content
    stream.seek(0)
    default_storage.save(row.path, StorageFile(stream))


def open_bytes(row: StoredFile) -> IO[bytes] | None:
    try:
        return default_storage.open(row.path)
    except FileNotFoundError:
        return None


def remove_in_batches(rows: QuerySet[StoredFile]) -> Iterator[int]:
    """The bytes go before their row, so that this can be run again if it is cut short."""
    while batch := list(rows.order_by()[:BATCH]):
        for row in batch:
            default_storage.delete(row.path)
        StoredFile.objects.filter(pk__in=[row.pk for row in batch]).delete()
        yield len(batch)


def remove(rows: QuerySet[StoredFile]) -> int:
    return sum(remove_in_batches(rows))
