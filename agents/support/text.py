"""Small rules about text that every layer shares."""

import difflib
import math
import re
from collections.abc import Iterable
from typing import Any

from pydantic_core import to_jsonable_python

MAX_JSON_DEPTH = 100

# PostgreSQL cannot store NUL, and UTF-8 cannot encode half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def with_plain_newlines(text: str) -> str:
    """Return the text with a line feed alone at the end of each line."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def require_storable(text: str) -> str:
    found = None if _is_plain(text) else _UNSTORABLE.search(text)
    if not found:
        return text
    what = "a lone surrogate, or bytes that are not UTF-8"
    if found[0] == "\x00":
        what = "a NUL character"
    raise ValueError(f"contains {what} (at character {found.start() + 1})")


def storable(text: str) -> str:
    """Replaces unstorable characters. For text from agents and upstreams, which cannot be asked to correct it."""
    return text if _is_plain(text) else _UNSTORABLE.sub("\ufffd", text)


def _is_plain(text: str) -> bool:
    """This is many times faster than the search. A subclass, such as one marked as safe HTML, is not plain."""
    return type(text) is str and text.isascii() and "\x00" not in text


def excerpt(text: str, length: int = 80) -> str:
    line = " ".join(text[: length * 4].split())
    if len(line) <= length and not text[length * 4 :].strip():
        return line
    return line[: length - 1] + "…"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    by_lower = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name[:100].lower(), by_lower, n=1)
    if not close:
        return ""
    return f' (did you mean "{by_lower[close[0]]}"?)'


def unknown(thing: str, name: str, known: Iterable[str]) -> str:
    return f'no {thing} named "{excerpt(name)}"{did_you_mean(name, known)}'


def jsonable(value: Any, depth: int = 0) -> Any:
    """`value` as plain JSON that any database can store. What JSON has no form for becomes its text.

    Raises `ValueError` for a value that is nested too deeply, as one that contains itself is.
    """
    if depth > MAX_JSON_DEPTH:
        raise ValueError(f"is nested more than {MAX_JSON_DEPTH} levels deep")
    match value:
        case str():
            return storable(value)
        case float() if not math.isfinite(value):
            return str(value)
        case None | int() | float():
            return value
        case dict():
            return {storable(str(key)): jsonable(each, depth + 1) for key, each in value.items()}
        case list() | tuple():
            return [jsonable(each, depth + 1) for each in value]
    return jsonable(to_jsonable_python(value, serialize_unknown=True, bytes_mode="base64"), depth + 1)
