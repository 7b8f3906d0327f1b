"""Takes one change out of a value, and keeps the changes that were made to the value afterwards."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

# This stands for a key that a mapping lacks.
ABSENT: Any = object()
# Texts are merged by line and by sentence. What parts them is kept as a piece of its own.
_BREAK = re.compile(r"(\n|(?<=[.!?]) |(?<=\u3002))")


class Overlap(Exception):
    """A later change touched what the change touched."""


def take_back(before: Any, after: Any, now: Any) -> Any:
    """Return `now` without the change from `before` to `after`, or raise `Overlap`."""
    if before == after or now == before:
        return now
    if now == after:
        return before
    values = (before, after, now)
    if all(isinstance(value, dict) for value in values):
        merged = {key: take_back(*(value.get(key, ABSENT) for value in values)) for key in now | before}
        return {key: value for key, value in merged.items() if value is not ABSENT}
    if all(isinstance(value, list) and all(isinstance(entry, str) for entry in value) for value in values):
        return _take_back_entries(before, after, now)
    if all(isinstance(value, str) for value in values):
        return "".join(_take_back_pieces(*map(_BREAK.split, values)))
    raise Overlap


def _take_back_entries(before: list[str], after: list[str], now: list[str]) -> list[str]:
    added, removed = set(after) - set(before), set(before) - set(after)
    if not added and not removed:  # only their order changed
        raise Overlap
    kept = [entry for entry in now if entry not in added]
    return list(dict.fromkeys([*kept, *(entry for entry in before if entry in removed)]))


def _take_back_pieces(before: list[str], after: list[str], now: list[str]) -> list[str]:
    """Make both sets of edits to `after`: those that lead back to `before`, and those that led on to `now`."""
    merged: list[str] = []
    position = 0
    previous_start = None
    for start, end, pieces in sorted(_edits(after, before) | _edits(after, now)):
        if start < position or start == previous_start:
            raise Overlap
        merged += [*after[position:start], *pieces]
        position, previous_start = end, start
    return merged + after[position:]


def _edits(old: Sequence[str], new: Sequence[str]) -> set[tuple[int, int, tuple[str, ...]]]:
    """Return each range of `old` that differs in `new`, with the pieces that take its place."""
    stretches = SequenceMatcher(None, old, new).get_opcodes()
    return {(start, end, tuple(new[first:last])) for tag, start, end, first, last in stretches if tag != "equal"}
