"""A remote task may ask its question as data, which is put into Markdown for a person to read."""

import json
from typing import Any

NO_QUESTION = "I need your answer to go on."

# Anything deeper is shown as JSON.
_MAX_DEPTH = 6
_INTERRUPT_FIELDS = {"id", "value", "response_schema"}


def in_words(data: Any) -> str:
    """Return any fields that ask something, and then the rest as a list."""
    if isinstance(data, dict) and {"id", "value"} <= data.keys() <= _INTERRUPT_FIELDS:
        data = data["value"]
    if isinstance(data, list) and len(data) == 1:
        data = data[0]
    if data in (None, "", [], {}):
        return NO_QUESTION
    if not isinstance(data, dict | list):
        return _plain(data)

    paragraphs = []
    if isinstance(data, dict):
        paragraphs = [value for value in data.values() if _is_question(value)]
        data = {name: value for name, value in data.items() if not _is_question(value)}
    if data:
        paragraphs.append("\n".join(_list_lines(data, 0)))
    return "\n\n".join(paragraphs)


def _is_question(value: Any) -> bool:
    return isinstance(value, str) and value.rstrip().endswith(("?", "\uff1f", "\u061f"))


def _list_lines(data: dict[str, Any] | list[Any], depth: int) -> list[str]:
    if isinstance(data, dict):
        entries = [(name.replace("_", " "), value) for name, value in data.items()]
    elif len(data) == 1 and isinstance(data[0], dict):
        return _list_lines(data[0], depth)
    else:
        entries = [(f"item {number}", value) for number, value in enumerate(data, 1)]

    lines = []
    for label, value in entries:
        start = f"{'  ' * depth}- {label}:"
        if _is_nested(value) and depth < _MAX_DEPTH:
            lines += [start, *_list_lines(value, depth + 1)]
        else:
            lines.append(f"{start} {' '.join(_plain(value).split())}")
    return lines


def _is_nested(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(each, dict | list) for each in value)
    return isinstance(value, dict) and bool(value)


def _plain(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value in (None, [], {}):
        return "none"
    if isinstance(value, list) and not _is_nested(value):
        return ", ".join(map(_plain, value))
    return json.dumps(value, ensure_ascii=False)
