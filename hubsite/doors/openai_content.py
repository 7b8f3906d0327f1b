"""The content parts of a chat completion's messages: text, pictures and other files."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from agents.files import MAX_FILES, FileInfo, tidy
from agents.support.text import excerpt, storable
from routing.errors import Invalid, Rejected
from routing.files.uploads import Upload, check_count, decode_upload
from routing.support.inputs import check_text

_TEXT_TYPES = ("text", "refusal")
# Open WebUI puts this before a message, for its own tools. It is not the user's words, and would mislead the router.
_OPEN_WEBUI_FILES = re.compile(r"<attached_files>\n(?:<file [^\n]*\n)+</attached_files>\s*")


class ImageUrl(BaseModel):
    url: str = ""


class FileContent(BaseModel):
    filename: str | None = None
    file_data: str | None = None


class ContentPart(BaseModel):
    type: str
    text: str = ""
    image_url: ImageUrl | str | None = None
    file: FileContent | None = None

    @property
    def encoded_file(self) -> str:
        if self.type == "image_url" and self.image_url:
            return self.image_url if isinstance(self.image_url, str) else self.image_url.url
        if self.type == "file" and self.file:
            return self.file.file_data or ""
        return ""

    @property
    def filename(self) -> str:
        return (self.file and self.file.filename) or ""


def text_of(where: str, parts: Sequence[ContentPart]) -> str:
    text = "\n".join(part.text for part in parts if part.type in _TEXT_TYPES)
    check_text(where, text)
    listed = _OPEN_WEBUI_FILES.match(text)
    if listed and listed.end() < len(text):
        return text[listed.end() :]
    return text


def text_alone(where: str, parts: Sequence[ContentPart]) -> str:
    if _file_parts(parts):
        raise Invalid(f"{where}: a system message may hold only text")
    return text_of(where, parts)


def result_text(parts: Sequence[ContentPart]) -> str:
    """Return what a client's tool returned. The client cannot correct that, so nothing in it is an error."""
    texts = [part.text for part in parts if part.type in _TEXT_TYPES]
    if _file_parts(parts):
        texts.append("[The tool also returned a file, which could not be passed on.]")
    return storable("\n".join(texts))


def files_of(where: str, parts: Sequence[ContentPart]) -> list[Upload]:
    """Return the files of the message that is to be answered. One that cannot be read is an error."""
    file_parts = _file_parts(parts)
    check_count(len(file_parts))
    return [_upload(where, part) for part in file_parts]


class EarlierFiles:
    """Reads the history's files, newest first. A client sends them again with every message, so none is an error.

    An agent is told of one that cannot be read, or is too far back, that it is no longer available.
    """

    def __init__(self) -> None:
        self._tried = 0

    def of(self, parts: Sequence[ContentPart]) -> list[FileInfo]:
        return [self._read(part) for part in _file_parts(parts)[:MAX_FILES]]

    def _read(self, part: ContentPart) -> FileInfo:
        self._tried += 1
        if self._tried <= MAX_FILES:
            try:
                return _upload("", part)
            except Rejected:
                pass
        return FileInfo("", *tidy(part.filename, "image/png" if part.type == "image_url" else ""))


def _file_parts(parts: Sequence[ContentPart]) -> list[ContentPart]:
    return [part for part in parts if part.type not in _TEXT_TYPES]


def _upload(where: str, part: ContentPart) -> Upload:
    if part.type not in ("image_url", "file"):
        kind = excerpt(storable(part.type), 40)
        raise Invalid(f'{where}: content of type "{kind}" is not supported. The hub takes text, image_url and file.')
    if not part.encoded_file:
        raise Invalid(f"{where}: its {part.type} part has no data. Send the file itself, as a data: URL")
    return decode_upload(f"{where}.{part.type}", part.filename, "", part.encoded_file)
