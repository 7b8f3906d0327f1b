"""Reads files of labelled messages: JSON Lines, or CSV as spreadsheets save it."""

import csv
import io
import json
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from agents.base import FALLBACK
from agents.support.text import excerpt, require_storable, storable
from routing.classify.words import fold, fold_phrase
from routing.errors import FileError
from routing.pipeline.request import MAX_MESSAGE_CHARS

MAX_BYTES = 50 * 2**20
TITLE_ROWS = 20  # that may stand above the header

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


def read(path: Path, columns: Columns = USUAL) -> list[LabelledMessage]:
    data = FileError.read(path, MAX_BYTES)
    if data.startswith(b"PK\x03\x04"):
        raise FileError("this is a workbook: save its sheet as CSV UTF-8")
    try:
        content = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(f'line {line}: this is not UTF-8 text; save the file as "CSV UTF-8"') from None
    is_json = content.lstrip().startswith(("{", "[")) or path.suffix.lower() in (".jsonl", ".json")
    parse = _json_lines if is_json else _csv_rows
    rows = [_row(line, fields, columns) for line, fields in parse(content, columns)]
    if not rows:
        raise FileError("the file has no labelled messages")
    return rows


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


def _json_lines(content: str, columns: Columns) -> Iterator[Fields]:
    if content.lstrip().startswith("["):
        raise FileError("this is a JSON array; each line must be one object, with no brackets or commas around it")
    for line, text in enumerate(io.StringIO(content, newline=None), start=1):
        if not text.strip():
            continue
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large or nested too deeply")
            raise FileError(f"line {line}: not valid JSON ({cause}); each line must be one whole object") from None
        if not isinstance(fields, dict):
            raise FileError(f"line {line}: each line must be one object with {columns}")
        yield line, {column_name(name): value for name, value in fields.items()}


def _csv_rows(content: str, columns: Columns) -> Iterator[Fields]:
    csv.field_size_limit(MAX_BYTES)
    lines = io.StringIO(content, newline="").readlines()
    for delimiter in ",;\t|":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        header = _find_header(reader, columns)
        if header:
            break
    else:
        raise _no_header_error(lines, columns)
    for name in (columns.text, columns.label, "conversation"):
        if header.count(name) > 1:
            raise FileError(f'line {reader.line_num}: there are two "{name}" columns')
    width = max(at for at, name in enumerate(header, start=1) if name)
    line = reader.line_num + 1
    for cells in reader:
        if any("\n" in cell or "\r" in cell for cell in cells):
            _require_closed_quotes(line, lines[line - 1 : reader.line_num], delimiter)
        if any(cell.strip() for cell in cells[max(width, len(header)) :]):
            raise FileError(f'line {line}: more cells than columns; put a text that contains "{delimiter}" in quotes')
        if any(cell.strip() for cell in cells) and not columns.are_in(_names(cells)):
            yield line, dict(zip(header, cells, strict=False))
        line = reader.line_num + 1


def _find_header(rows: Iterable[list[str]], columns: Columns) -> list[str] | None:
    """Consumes `rows` up to and including the header, and returns its column names."""
    for cells in islice(rows, TITLE_ROWS):
        names = _names(cells)
        if columns.are_in(names):
            return names
    return None


def _no_header_error(lines: list[str], columns: Columns) -> FileError:
    message = f"no header row with the columns {columns} was found"
    first_line = next((line for line in lines if line.strip()), "")
    first_row = excerpt(storable(first_line))
    if first_row:
        message += f"; the first row is `{first_row}`. Name yours with --text-column and --label-column"
    return FileError(message)


def _require_closed_quotes(line: int, record: list[str], delimiter: str) -> None:
    """A quotation mark that is left open would swallow the rows after it."""
    try:
        list(csv.reader(record, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise FileError(f"line {line}: a cell runs on past its line; is a closing quotation mark missing?") from None


def _names(cells: list[str]) -> list[str]:
    return list(map(column_name, cells))


def _row(line: int, fields: dict[str, Any], columns: Columns) -> LabelledMessage:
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
