"""Parses a caller's JSON, but only within limits that bound what it costs."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from routing.errors import Invalid

MAX_DEPTH = 64
# Reading JSON costs by its values more than by its bytes.
MAX_VALUES = 250_000
# A name that is new to the parser costs several times as much.
MAX_NAMES = 30_000

_NOT_PUNCTUATION = bytes(byte for byte in range(256) if byte not in b'"[]{},:')
# As signed bytes: one level down, and one back up.
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_TOO_MANY_VALUES = f"The body has more than {MAX_VALUES:,} JSON values, which is the limit."


def loads(text: str, punctuation: bytes, parse_int: Callable[[str], int] | None = None) -> Any:
    """`punctuation` is that of `text`, perhaps read in pieces. Raises `ValueError` for what is not JSON."""
    _check_shape(punctuation)
    may_have_too_many_names = punctuation.count(b":") > MAX_NAMES
    return json.loads(text, parse_int=parse_int, object_hook=_name_counter() if may_have_too_many_names else None)


def punctuation_of(utf8: bytes | bytearray) -> bytes:
    """The brackets, commas and colons that are outside any string. They show the JSON's shape, with no parsing."""
    # Most strings are empty by now, and need not be cut out one by one.
    marks = without_escaped_quotes(utf8).translate(None, _NOT_PUNCTUATION).replace(b'""', b"")
    if marks.count(b'"') // 2 > 2 * MAX_VALUES:  # each may be a string, and have a name
        raise Invalid(_TOO_MANY_VALUES)
    return b"".join(marks.split(b'"')[::2])


def without_escaped_quotes(utf8: bytes | bytearray) -> bytes | bytearray:
    """Each quotation mark that is left opens or closes a string."""
    return utf8.replace(b"\\\\", b"").replace(b'\\"', b"")


def _check_shape(punctuation: bytes) -> None:
    containers = punctuation.count(b"[") + punctuation.count(b"{")
    # Every value but the first follows a comma or an opening bracket. An empty container thus counts twice.
    if containers + punctuation.count(b",") > MAX_VALUES:
        raise Invalid(_TOO_MANY_VALUES)
    # What the parser can read may still be too deep to validate or to store.
    if containers > MAX_DEPTH and _depth(punctuation) > MAX_DEPTH:
        raise Invalid("The body is nested too deeply.")
    # Names are counted where an object ends, and from one such end to the next the parser holds other threads up.
    if b":" * (MAX_NAMES + 1) in punctuation.translate(None, b"[]{,"):
        raise Invalid(f"The body has more than {MAX_NAMES:,} fields in a row, which is the limit.")


def _depth(punctuation: bytes) -> int:
    steps = np.frombuffer(punctuation.translate(_DEPTH_STEPS, b",:"), np.int8)
    return int(steps.cumsum().max())


def _name_counter() -> Callable[[dict[str, Any]], dict[str, Any]]:
    names: set[str] = set()

    def count(fields: dict[str, Any]) -> dict[str, Any]:
        names.update(fields)
        if len(names) > MAX_NAMES:
            raise Invalid(f"The body has more than {MAX_NAMES:,} different field names, which is the limit.")
        return fields

    return count
