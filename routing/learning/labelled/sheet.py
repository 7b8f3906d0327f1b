"""CSV as spreadsheets save it, with a header row."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from agents.support.text import excerpt, storable
from routing.errors import FileError
from routing.learning.labelled.rows import MAX_BYTES, USUAL, Columns, Fields, column_name

DELIMITERS = ",;\t|"
TITLE_ROWS = 20  # that may stand above the header


@dataclass(frozen=True)
class Record:
    """One row, which a quoted cell may spread over several lines."""

    first_line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Header:
    names: list[str]
    delimiter: str
    last_line: int


def lines_of(content: str) -> list[str]:
    return io.StringIO(content, newline="").readlines()


def records(lines: list[str], delimiter: str) -> Iterator[Record]:
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    first_line = 1
    for cells in reader:
        yield Record(first_line, reader.line_num, cells)
        first_line = reader.line_num + 1


def find_header(lines: list[str], columns: Columns) -> Header | None:
    for delimiter in DELIMITERS:
        for record in islice(records(lines, delimiter), TITLE_ROWS):
            names = _names(record.cells)
            if columns.are_in(names):
                return Header(names, delimiter, record.last_line)
    return None


def parse(lines: list[str], header: Header, columns: Columns) -> Iterator[Fields]:
    for name in (columns.text, columns.label, "conversation"):
        if header.names.count(name) > 1:
            raise FileError(f'line {header.last_line}: there are two "{name}" columns')
    for record in records(lines, header.delimiter):
        if record.first_line <= header.last_line:
            continue
        check_record(record, lines, header.delimiter, width=len(header.names))
        if any(cell.strip() for cell in record.cells) and not columns.are_in(_names(record.cells)):
            yield record.first_line, dict(zip(header.names, record.cells, strict=False))


def check_record(record: Record, lines: list[str], delimiter: str, width: int) -> None:
    line = record.first_line
    if any("\n" in cell or "\r" in cell for cell in record.cells):
        _require_closed_quotes(line, lines[line - 1 : record.last_line], delimiter)
    if any(cell.strip() for cell in record.cells[width:]):
        raise FileError(f'line {line}: more cells than columns; put a text that contains "{delimiter}" in quotes')


def no_header_error(lines: list[str], columns: Columns) -> FileError:
    message = f"no header row with the columns {columns} was found"
    first_line = next((line for line in lines if line.strip()), "")
    first_row = excerpt(storable(first_line))
    if not first_row:
        return FileError(message)
    message += f"; the first row is `{first_row}`. Has the file a header? Name yours with --text-column and"
    if columns == USUAL:
        return FileError(f"{message} --label-column. If not, add a first row that marks the columns {USUAL}")
    return FileError(f"{message} --label-column as it spells them. If not, leave those options out")


def _require_closed_quotes(line: int, record: list[str], delimiter: str) -> None:
    """A quotation mark that is left open would swallow the rows after it."""
    try:
        list(csv.reader(record, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise FileError(f"line {line}: a cell runs on past its line; is a closing quotation mark missing?") from None


def _names(cells: list[str]) -> list[str]:
    return list(map(column_name, cells))
