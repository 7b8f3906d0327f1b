"""A file that comes with a message or a reply. The hub carries it, and reads only its type and any plain text."""

import base64
import mimetypes
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_to_bytes

from agents import file_types
from agents.file_types import PDF, UNKNOWN_TYPE

MAX_FILE_BYTES = 20 * 2**20
# For one message, one reply, and all that an agent is given in one turn.
MAX_FILES = 10
MAX_TOTAL_BYTES = 40 * 2**20
MAX_NAME_CHARS = 200

# What a browser shows as a picture and can never run. SVG is not one of them.
PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

_MEDIA_TYPE = re.compile(r"[a-z0-9][\w.+-]{0,99}/[a-z0-9][\w.+-]{0,99}", re.ASCII)
_PATTERN = re.compile(rf"\*/\*|[a-z0-9][\w.+-]{{0,99}}/\*|{_MEDIA_TYPE.pattern}", re.ASCII)
# Decoding holds the interpreter's lock, so it is done a slice at a time.
_SLICE_CHARS = 2**19


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.media_type, str)):
            raise TypeError("a File's name and media_type must be text")
        if not isinstance(self.data, bytes | bytearray | memoryview):
            raise TypeError(f"a File's data must be bytes, not {type(self.data).__name__}")
        object.__setattr__(self, "data", bytes(self.data))


@dataclass(frozen=True)
class FileInfo:
    """A file without its bytes, as the hub passes it around."""

    # Empty if the hub does not have the bytes.
    id: str
    name: str
    media_type: str
    size: int = 0


@dataclass(frozen=True)
class WithFiles:
    """A tool's result, and the files that came with it."""

    result: Any
    files: list[File]


def tidy(name: str, media_type: str, data: bytes | None = None) -> tuple[str, str]:
    """Return a file's name, without any folder or control character, and its real type.

    `data` is the file or its start. Without it, the type is only what the name or `media_type` claims.
    """
    last_part = re.split(r"[/\\]", name[-4 * MAX_NAME_CHARS :])[-1]
    visible = "".join(char for char in last_part if unicodedata.category(char) not in ("Cc", "Cf", "Cs"))
    name = " ".join(visible.split())[-MAX_NAME_CHARS:]
    stated = media_type[:300].partition(";")[0].strip().lower()
    if not _MEDIA_TYPE.fullmatch(stated):
        stated = ""
    if data is None:
        media_type = next(iter(file_types.claimed_types(name, stated)), UNKNOWN_TYPE)
    else:
        media_type = file_types.type_of(data[: file_types.START_BYTES], name, stated)
    if not name.strip("."):
        stem = "image" if media_type.startswith("image/") else "file"
        name = stem + (mimetypes.guess_extension(media_type) or "")
    return name, media_type


def check_pattern(pattern: str) -> str:
    if not _PATTERN.fullmatch(pattern.lower()):
        raise ValueError('must be a media type, such as "application/pdf" or "image/*"')
    return pattern.lower()


def is_accepted(media_type: str, accepts: Collection[str]) -> bool:
    """Return whether a type is among these. `text/*` stands for every kind of text, such as JSON."""
    if "text/*" in accepts and file_types.is_text_type(media_type):
        return True
    family = media_type.partition("/")[0]
    return media_type in accepts or f"{family}/*" in accepts or "*/*" in accepts


def why_too_large(size: int, earlier_sizes: Collection[int]) -> str:
    """Why a file cannot follow the earlier ones of a reply. Empty if it can."""
    if size > MAX_FILE_BYTES:
        return f"it is larger than {MAX_FILE_BYTES // 2**20} MB"
    if len(earlier_sizes) >= MAX_FILES or size + sum(earlier_sizes) > MAX_TOTAL_BYTES:
        return f"a reply may have {MAX_FILES} files and {MAX_TOTAL_BYTES // 2**20} MB in all"
    return ""


def text_in(file: File) -> str | None:
    """Return what a text file says, or None for any other file. Masking and models both read a file through this."""
    if file.media_type in (*PICTURE_TYPES, PDF) or not file_types.is_text(file.data):
        return None
    return file_types.read_text(file.data)


def mention(file: File | FileInfo, remark: str = "") -> str:
    """What stands for a file in text."""
    described = f"File: {file.name} ({file.media_type})"
    return f"[{described}. {remark}]" if remark else f"[{described}]"


def decode(text: str) -> tuple[str, Iterator[bytes]]:
    """Base64 or a `data:` URL: the type that it states, if any, and its bytes. Reading those may raise `ValueError`."""
    if text[:5].lower() != "data:":
        return "", _from_base64(text, 0)
    header = text[:1000].partition(",")[0]
    media_type = header[5:].partition(";")[0]
    if header.lower().endswith(";base64"):
        return media_type, _from_base64(text, len(header) + 1)
    return media_type, _from_percent_escapes(text[len(header) + 1 :])


def decoded(name: str, media_type: str, text: str) -> File:
    """Return the file that `text` encodes. Raise `ValueError` if it is neither base64 nor a `data:` URL."""
    stated, pieces = decode(text)
    data = b"".join(pieces)
    return File(*tidy(name, media_type or stated, data), data)


def _from_base64(text: str, start: int) -> Iterator[bytes]:
    """Decode base64 in either alphabet, with or without line breaks and padding."""
    carried = ""
    for position in range(start, len(text), _SLICE_CHARS):
        piece = carried + "".join(text[position : position + _SLICE_CHARS].split())
        whole = len(piece) - len(piece) % 4
        carried = piece[whole:]
        yield base64.b64decode(piece[:whole], altchars=b"-_", validate=True)
    if carried:
        yield base64.b64decode(carried.ljust(4, "="), altchars=b"-_", validate=True)


def _from_percent_escapes(text: str) -> Iterator[bytes]:
    if len(text) > _SLICE_CHARS:
        raise ValueError("only a short data: URL may be anything but base64")
    yield unquote_to_bytes(text)
