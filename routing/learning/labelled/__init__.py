"""Reads files of labelled messages: JSON Lines, CSV as spreadsheets save it, or Rasa's nlu.yml."""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from routing.errors import FileError
from routing.learning.labelled import headerless, json_lines, rasa, sheet
from routing.learning.labelled.rows import (
    MAX_BYTES,
    USUAL,
    Columns,
    Fields,
    LabelledMessage,
    checked_row,
    column_name,
    respell,
)

__all__ = ["USUAL", "Columns", "LabelledMessage", "column_name", "read", "respell"]

AgentNames = Callable[[], Collection[str]]


def read(path: Path, columns: Columns = USUAL, agent_names: AgentNames = tuple) -> list[LabelledMessage]:
    """`agent_names` is called only if the format needs them, so that a file that is missing sets up no hub."""
    content = _decode(FileError.read(path, MAX_BYTES))
    parsed = _parse(content, path.suffix.lower(), columns, agent_names)
    rows = [checked_row(line, fields, columns) for line, fields in parsed]
    if not rows:
        raise FileError("the file has no labelled messages")
    return rows


def _decode(data: bytes) -> str:
    if data.startswith(b"PK\x03\x04"):
        raise FileError("this is a workbook: save its sheet as CSV UTF-8")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(f'line {line}: this is not UTF-8 text; save the file as UTF-8, or "CSV UTF-8"') from None


def _parse(content: str, suffix: str, columns: Columns, agent_names: AgentNames) -> Iterable[Fields]:
    if _is_json(content, suffix):
        return json_lines.parse(content, columns)
    lines = sheet.lines_of(content)
    header = sheet.find_header(lines, columns)
    if header:
        return sheet.parse(lines, header, columns)
    if suffix in (".yml", ".yaml") or re.search(r"^nlu:", content, re.MULTILINE):
        return rasa.parse(content, columns, agent_names())
    if re.search(r"^## *intent:", content, re.MULTILINE):
        raise FileError("this is Rasa 1's Markdown; turn it into nlu.yml with Rasa 2's `rasa data convert nlu`")
    if columns != USUAL:
        raise sheet.no_header_error(lines, columns)
    return headerless.parse(lines, agent_names())


def _is_json(content: str, suffix: str) -> bool:
    if suffix in (".csv", ".tsv"):  # whose first message may begin with a bracket, as "[urgent] ..." does
        return bool(re.match(r'\s*(\[\s*)?\{\s*"', content))
    return suffix in (".jsonl", ".json") or content.lstrip().startswith(("{", "["))
