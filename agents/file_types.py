"""These functions tell what a file is from its first bytes and its name, and read the text in one.

What a client calls a file counts last: browsers go by the name alone, and Windows calls a CSV an Excel workbook.
"""

import codecs
import mimetypes
import re

import filetype

UNKNOWN_TYPE = "application/octet-stream"
PDF = "application/pdf"
# So much of a file's start tells its type.
START_BYTES = 8192

# Python's own table and not the machine's, so that every worker gives the same answer.
_BY_EXTENSION = mimetypes.MimeTypes().types_map[True] | {
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".js": "text/javascript",
    ".jsonl": "application/x-ndjson",
    ".markdown": "text/markdown",
    ".md": "text/markdown",
    ".ndjson": "application/x-ndjson",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".sql": "application/sql",
    ".toml": "application/toml",
    ".webp": "image/webp",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".xml": "application/xml",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}
_TEXT_TYPE = re.compile(
    r"text/.+|.+\+(json|xml|yaml)|message/rfc822"
    r"|application/(x-)?(csh|javascript|json|jsonl|latex|ndjson|rtf|sh|sql|tex|toml|xml|yaml)"
)
# Many formats begin as these do. The name or the client may say which one it is, by a type that starts like this.
_SHARED_SIGNATURES = {
    "application/zip": ("application/vnd.", "application/java-archive", "application/epub+zip"),
    "application/vnd.ms-excel": ("application/vnd.ms-", "application/msword"),
    "video/mp4": ("audio/",),
    "video/webm": ("audio/",),
}
# filetype's names for what browsers and providers know by another.
_USUAL_NAMES = {"image/apng": "image/png", "audio/x-wav": "audio/wav", "audio/x-flac": "audio/flac"}

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it begins
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_UTF16_WITHOUT_BOM = {
    re.compile(rb"(?:[\t\n\r -\xff]\0){8}"): "utf-16-le",
    re.compile(rb"(?:\0[\t\n\r -\xff]){8}"): "utf-16-be",
}
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")
# A log may have a few stray ones. Compressed data has one in ten.
_MAX_CONTROL_SHARE = 0.01
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"
_SVG = re.compile(r"(?:\s|<[?!][^>]*>)*<svg[\s>]")


def type_of(start: bytes, name: str, stated: str) -> str:
    """Return the type of the file that begins with `start`. `stated` is the bare type that its sender gave, if any."""
    claims = claimed_types(name, stated)
    if _is_pdf(start, claims):
        return PDF
    if is_text(start):
        unclaimed = "image/svg+xml" if _SVG.match(read_text(start)) else "text/plain"
        return next(filter(is_text_type, claims), unclaimed)
    found: str = filetype.guess_mime(start) or UNKNOWN_TYPE
    if found == UNKNOWN_TYPE:
        return next((claim for claim in claims if not is_text_type(claim)), UNKNOWN_TYPE)
    for claim in claims:
        if claim.startswith(_SHARED_SIGNATURES.get(found, ())):
            return claim
    return _USUAL_NAMES.get(found, found)


def claimed_types(name: str, stated: str) -> list[str]:
    """Return the types that a file's name and its sender give it, in that order."""
    _, dot, extension = name.lower().rpartition(".")
    claims = (_BY_EXTENSION.get(dot + extension), stated)
    return [claim for claim in claims if claim and claim != UNKNOWN_TYPE]


def is_text_type(media_type: str) -> bool:
    return bool(_TEXT_TYPE.fullmatch(media_type))


def is_text(data: bytes) -> bool:
    """Return whether the file is text, going by its start."""
    start = data[:START_BYTES]
    encoding = _marked_encoding(start)
    # Some signatures are only letters, and a table that begins with "BMI" is no bitmap.
    may_be_binary = b"\0" in start or not start[:1].isascii()
    if may_be_binary and not encoding and filetype.guess_mime(start):
        return False
    text = start.decode(encoding or "utf-8", "replace")
    if "\0" not in text and _UNREADABLE not in text[:-1]:  # the last character may have been cut in two
        return True
    return len(_CONTROL.findall(text)) <= len(text) * _MAX_CONTROL_SHARE


def read_text(data: bytes) -> str:
    """Decode a text file. Its NULs are dropped, so that the result reads the same when it is saved as UTF-8."""
    encoding = _marked_encoding(data)
    text = data.decode(encoding or "utf-8", "replace")
    if not encoding and _is_mostly_unreadable(text):
        text = data.decode("cp1252", "replace")  # as Excel saves a CSV in western Europe and the Americas
    return text.replace("\0", "")


def _is_pdf(start: bytes, claims: list[str]) -> bool:
    """Return whether it is a PDF, which may be all ASCII. Readers allow other bytes before its signature."""
    return start.removeprefix(codecs.BOM_UTF8).startswith(b"%PDF") or (PDF in claims and b"%PDF-" in start[:1024])


def _marked_encoding(data: bytes) -> str:
    """Return the encoding that the first bytes give away, or "" if they do not."""
    for mark, encoding in _BOMS.items():
        if data.startswith(mark):
            return encoding
    for pattern, encoding in _UTF16_WITHOUT_BOM.items():
        if pattern.match(data):
            return encoding
    return ""


def _is_mostly_unreadable(text: str) -> bool:
    """Return whether most of what is not ASCII failed to decode. One bad byte does not make UTF-8 something else."""
    if _UNREADABLE not in text:
        return False
    not_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return text.count(_UNREADABLE) * 2 > not_ascii
