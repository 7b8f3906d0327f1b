"""A labelled message, and the checks that it passes whatever file it came from."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from agents.base import FALLBACK
from agents.support.text import require_storable
from routing.classify.words import fold, fold_phrase
from routing.errors import FileError
from routing.request.request import MAX_MESSAGE_CHARS

MAX_BYTES = 50 * 2**20

# A row's line, and its values by column.
Fields = tuple[int, dict[str, Any]]


@dataclass(frozen=True)
class Columns:
    """What a file calls the message and its agent, as `column_name` spells them."""

    text: str = "text"
    label: str = "label"

    def __str__(self) -> str:
        return f'"{self.text}" and "{self.label}"'

    def are_in(self, names: list[str]) -> bool:
        return self.text in names and self.label in names


USUAL = Columns()


@dataclass(frozen=True)
class LabelledMessage:
    line: int
    text: str
    # More than one for several requests in one message.
    labels: tuple[str, ...]
    conversation: str = ""


def column_name(heading: str) -> str:
    return fold_phrase(heading.replace("\ufeff", ""))


def respell(rows: list[LabelledMessage], agents: Collection[str] = ()) -> list[LabelledMessage]:
    """Labels that differ only in case or Unicode form are one, spelt as the agent is or else as it first appears."""
    spellings = {fold(name): name for name in (*agents, FALLBACK)}

    def spell(label: str) -> str:
        if label in agents:
            return label
        return spellings.setdefault(fold(label), label)

    return [replace(row, labels=tuple(map(spell, row.labels))) for row in rows]


def checked_row(line: int, fields: dict[str, Any], columns: Columns) -> LabelledMessage:
    label = fields.get(columns.label)
    labels: list[Any]
    if isinstance(label, str):
        labels = label.split(" + ")
    elif isinstance(label, list):
        labels = label or [None]  # so that an empty list is reported as a missing label
    else:
        labels = [label]
    text = _cell(line, columns.text, fields.get(columns.text))
    if len(text) > MAX_MESSAGE_CHARS:
        raise FileError(f"line {line}: text is longer than {MAX_MESSAGE_CHARS:,} characters")
    names = tuple(_cell(line, columns.label, each) for each in labels)
    if any("\n" in name for name in names):
        raise FileError(f"line {line}: label runs over several lines; is a closing quotation mark missing?")
    return LabelledMessage(line, text, names, _conversation(fields.get("conversation")))


def _conversation(value: Any) -> str:
    """A data frame writes an empty cell as NaN, which must not join unrelated rows into one conversation."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(value).strip()


def _cell(line: int, column: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | None):
        raise FileError(f"line {line}: {column} must be text")
    text = "" if value is None else str(value).strip()
    if not text:
        raise FileError(f"line {line}: {column} is missing")
    try:
        return require_storable(text)
    except ValueError as error:
        raise FileError(f"line {line}: {column} {error}") from None
