"""A file on its way in. It waits in a temporary file that has no name, until it is known whether it may be stored."""

import tempfile
import uuid
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from django.conf import settings

from agents import files
from agents.base import Caller
from agents.file_types import START_BYTES
from agents.files import MAX_FILE_BYTES, MAX_FILES, MAX_TOTAL_BYTES, FileInfo
from routing.errors import Invalid, TooLarge
from routing.files import disk, stored

IN_MEMORY_BYTES = 2**18
VISITOR_TOTAL_BYTES = 2 * 2**20


@dataclass(frozen=True, kw_only=True)
class Upload(FileInfo):
    spool: IO[bytes] = field(repr=False, compare=False)

    def __post_init__(self) -> None:
        weakref.finalize(self, self.spool.close)

    def read(self) -> bytes:
        self.spool.seek(0)
        return self.spool.read()


class UploadWriter:
    def __init__(self, name: str, media_type: str) -> None:
        self._name = name
        self._stated_type = media_type
        self._start = b""
        self.size = 0
        self._spool = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115 (it outlives this call)
        self._close_if_abandoned = weakref.finalize(self, self._spool.close)

    def write(self, data: bytes) -> None:
        self.size += len(data)
        if self.size > MAX_FILE_BYTES:
            name, _ = files.tidy(self._name, self._stated_type)
            raise TooLarge(f'files: "{name}" is larger than the limit of {MAX_FILE_BYTES // 2**20} MB')
        if self.size > IN_MEMORY_BYTES:
            disk.require_room(Path(tempfile.gettempdir()), len(data))
        try:
            self._spool.write(data)
        except OSError as error:
            raise disk.NoRoom from error
        self._start += data[: START_BYTES - len(self._start)]

    def finish(self) -> Upload:
        self._close_if_abandoned.detach()
        name, media_type = files.tidy(self._name, self._stated_type, self._start)
        return Upload(str(uuid.uuid4()), name, media_type, self.size, spool=self._spool)


def upload_of(name: str, media_type: str, pieces: Iterable[bytes]) -> Upload:
    writer = UploadWriter(name, media_type)
    for piece in pieces:
        writer.write(piece)
    return writer.finish()


def decode_upload(where: str, name: str, media_type: str, text: str) -> Upload:
    """From base64 or a `data:` URL. `where` is its place in the request."""
    if "://" in text[:10]:
        raise Invalid(f"{where}: is an address, and the hub fetches none. Send the file itself, in base64")
    stated, pieces = files.decode(text)
    try:
        return upload_of(name, media_type or stated, pieces)
    except ValueError:
        raise Invalid(f"{where}: is not valid base64") from None


def check_count(count: int) -> None:
    if count > MAX_FILES:
        raise TooLarge(f"files: a message may have {MAX_FILES}, and this one has {count:,}")


def total_bytes_for(caller: Caller) -> int:
    return VISITOR_TOTAL_BYTES if caller.kind == "visitor" else MAX_TOTAL_BYTES


def check_sizes(sizes: Sequence[int], caller: Caller) -> None:
    """Refuse the files of one message if they are over a limit, or would take the disk's reserve."""
    check_count(len(sizes))
    limit = total_bytes_for(caller)
    if sum(sizes) > limit:
        raise TooLarge(f"files: together they are larger than the limit of {limit // 2**20} MB")
    on_disk = stored.folder()
    if on_disk and settings.HUB_LOG_TEXT:
        disk.require_room(on_disk, sum(sizes))
