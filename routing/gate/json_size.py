"""Measures and cuts arguments and results, at a cost that follows the limit and not the value."""

import json
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from agents.support.text import jsonable, storable

_ENCODER = json.JSONEncoder(
    ensure_ascii=False, skipkeys=True, default=partial(to_jsonable_python, serialize_unknown=True, bytes_mode="base64")
)


def json_length(value: Any, limit: int) -> int:
    """Return the value's length as JSON, counted only to just past `limit`, or 0 if JSON cannot hold it."""
    try:
        return len(_beginning(value, limit))
    except (ValueError, RecursionError):
        return 0


def cut_json(value: Any, limit: int) -> Any:
    """Return the value as plain JSON, or only the start of its text if it is longer than `limit`."""
    try:
        text = value if isinstance(value, str) else _beginning(value, limit)
        if len(text) <= limit:
            return jsonable(value)
    except (ValueError, RecursionError):
        return "[a value that JSON cannot hold]"
    length = f"{len(text):,}" if text is value else f"more than {limit:,}"
    return f"{storable(text[:limit])} [cut: {length} characters in all]"


def _beginning(value: Any, limit: int) -> str:
    pieces = []
    length = 0
    for piece in _ENCODER.iterencode(value):
        pieces.append(piece)
        length += len(piece)
        if length > limit:
            break
    return "".join(pieces)
