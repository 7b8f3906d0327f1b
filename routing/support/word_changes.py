"""This finds the words that differ between two versions of a text."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

# Comparing can take the square of this many steps. Longer texts are compared by lines first.
MAX_COMPARED = 1500

# Scripts that put no space between words are compared by character.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?:[^\W{_UNSPACED}]+|\S)\s*|\s+")


class Run(NamedTuple):
    text: str
    is_changed: bool


def word_changes(before: str, after: str) -> tuple[list[Run], list[Run]]:
    """Return each text, whole, as runs of the words that the other has too and of those that it lacks."""
    old: list[Run] = []
    new: list[Run] = []
    blocks = [(before, after, False)]
    if max(len(_WORD.findall(before)), len(_WORD.findall(after))) > MAX_COMPARED:
        blocks = _compare(before.splitlines(keepends=True), after.splitlines(keepends=True))
    for old_block, new_block, _ in blocks:
        for old_text, new_text, is_changed in _compare(_WORD.findall(old_block), _WORD.findall(new_block)):
            _append(old, old_text, is_changed)
            _append(new, new_text, is_changed)
    return old, new


def _compare(old: Sequence[str], new: Sequence[str]) -> list[tuple[str, str, bool]]:
    """Return each stretch as both sides have it, and whether it has changed in more than white space."""
    old_keys, new_keys = [each.strip() for each in old], [each.strip() for each in new]
    if max(len(old), len(new)) > MAX_COMPARED:
        return [("".join(old), "".join(new), old_keys != new_keys)]
    # With `autojunk`, a word that a long text has very often is no place to start a match, which bounds the work.
    stretches = SequenceMatcher(None, old_keys, new_keys, autojunk=True).get_opcodes()
    return [
        ("".join(old[old_start:old_end]), "".join(new[new_start:new_end]), tag != "equal")
        for tag, old_start, old_end, new_start, new_end in stretches
    ]


def _append(runs: list[Run], text: str, is_changed: bool) -> None:
    if runs and runs[-1].is_changed == is_changed:
        runs[-1] = Run(runs[-1].text + text, is_changed)
    elif text:
        runs.append(Run(text, is_changed))
