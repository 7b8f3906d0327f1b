"""Keeps the files of messages, replies and tools, and finds them again."""

import asyncio
import io
import logging
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from django import db

from agents import files
from agents.files import File, FileInfo
from agents.marks import Marks
from agents.support import database
from routing.files import stored
from routing.files.disk import NoRoom
from routing.files.unlogged import UnloggedFile, UnloggedFiles
from routing.files.uploads import Upload
from routing.marks import storing
from routing.marks.masking import Secrets
from routing.models import StoredFile
from routing.models.records import FileRecord
from routing.support.cluster import Cluster

MAX_INLINE_BYTES = 5 * 2**20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileOwner:
    # The caller's id, and its own id for the conversation, if there is one.
    caller: str
    conversation: str


@dataclass(frozen=True)
class OpenFile:
    owner: FileOwner
    info: FileInfo
    content: IO[bytes]


class FileStore:
    def __init__(self, cluster: Cluster) -> None:
        self.unlogged = UnloggedFiles(cluster)

    async def keep(self, file: File | Upload, owner: FileOwner, marks: Marks) -> FileRecord:
        if isinstance(file, Upload):
            record = FileRecord.of(file)
        else:
            name, media_type = files.tidy(file.name, file.media_type, file.data)
            record = FileRecord(id=str(uuid.uuid4()), name=name, media_type=media_type, size=len(file.data))
        if storing.may_store(marks):
            row = StoredFile(owner=owner.caller, conversation=owner.conversation, **record.model_dump())
            secrets = Secrets()
            row.name = (await secrets.run(len(row.name), secrets.mask, row.name))[: files.MAX_NAME_CHARS]
            # Once begun it is finished, so that a caller who leaves cannot cut its cleaning up short.
            await asyncio.shield(_store(row, file.spool if isinstance(file, Upload) else file.data))
        else:
            data = await asyncio.to_thread(file.read) if isinstance(file, Upload) else file.data
            kept = UnloggedFile(owner.caller, owner.conversation, File(record.name, record.media_type, data))
            await self.unlogged.keep(record.id, kept)
        return record

    async def add_to(self, returned: list[FileRecord], file: File, owner: FileOwner, marks: Marks) -> str:
        """Keep one more file of a reply or a tool's result. If that cannot be done, returns why."""
        obstacle = files.why_too_large(len(file.data), [each.size for each in returned])
        if obstacle:
            return obstacle
        try:
            returned.append(await self.keep(file, owner, marks))
        except NoRoom:
            return "the hub has no room for it"
        except (OSError, db.Error) as error:
            logger.error("A file could not be stored: %s", error)
            return "the hub could not store it"
        return ""

    async def discard(self, file_ids: Sequence[str]) -> None:
        """Remove stored files that nothing refers to. An unlogged one is left to expire."""
        await database.run_with_timeout(stored.remove, StoredFile.objects.filter(pk__in=file_ids))

    async def open(self, file_id: str) -> OpenFile | None:
        """Open a file without checking whose it is. The caller must close its `content`."""
        row = await database.run_with_timeout(StoredFile.objects.filter(pk=file_id).first)
        if row:
            content = await asyncio.to_thread(stored.open_bytes, row)
            if not content:
                return None
            info = FileInfo(file_id, row.name, row.media_type, row.size)
            return OpenFile(FileOwner(row.owner, row.conversation), info, content)
        kept = await self.unlogged.find(file_id)
        if not kept:
            return None
        info = FileInfo(file_id, kept.file.name, kept.file.media_type, len(kept.file.data))
        return OpenFile(FileOwner(kept.owner, kept.conversation), info, io.BytesIO(kept.file.data))

    async def read_pictures(self, records: Sequence[FileRecord]) -> list[File]:
        """Return as many of the pictures as fit in a reply that carries them inline."""
        pictures = []
        room = MAX_INLINE_BYTES
        for record in records:
            if record.is_picture and record.size <= room:
                room -= record.size
                pictures.append(await self.read(record.info()))
        return [picture for picture in pictures if picture]

    async def read(self, info: FileInfo) -> File | None:
        """Return the file with its bytes, or None if it is no longer kept."""
        if isinstance(info, Upload):
            return File(info.name, info.media_type, await asyncio.to_thread(info.read))
        found = await self.open(info.id) if info.id else None
        if not found:
            return None
        with found.content:
            return File(found.info.name, found.info.media_type, await asyncio.to_thread(found.content.read))


async def _store(row: StoredFile, content: IO[bytes] | bytes) -> None:
    """Leave the row with all of its bytes, or neither."""
    saved = StoredFile.objects.filter(pk=row.pk)
    await database.run_with_timeout(row.save, force_insert=True)
    try:
        await asyncio.to_thread(stored.write, row, content)
    except Exception:
        with suppress(db.Error):  # the bytes go first, and nobody is given a row without them
            await asyncio.to_thread(stored.remove_bytes, row)
            await database.run_with_timeout(saved.delete)
        raise
    if not await database.run_with_timeout(saved.exists):  # its owner was erased, or its conversation deleted
        await asyncio.to_thread(stored.remove_bytes, row)
