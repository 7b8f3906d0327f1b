"""CSV of two columns and no header. What the columns hold shows which one has the labels."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from agents.base import FALLBACK
from agents.support.text import excerpt, storable, unknown
from routing.classify.words import fold_phrase
from routing.errors import FileError
from routing.learning.labelled import sheet
from routing.learning.labelled.rows import USUAL, Fields
from routing.learning.labelled.sheet import Record

SAMPLE_ROWS = 5000
# These mark a header even if the heading beside them happens to be an agent's name.
TEXT_HEADINGS = ("text", "message", "question", "utterance", "query", "example", "sentence", "prompt")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    label_at: int

    def names(self) -> list[str]:
        names = [USUAL.text]
        names.insert(self.label_at, USUAL.label)
        return names

    def fields(self, record: Record) -> dict[str, str]:
        return dict(zip(self.names(), record.cells, strict=False))


def parse(lines: list[str], agents: Collection[str]) -> Iterator[Fields]:
    known = {fold_phrase(name) for name in (*agents, FALLBACK)}
    layout = _find_layout(lines, known)
    if not layout:
        raise sheet.no_header_error(lines, USUAL)
    records = list(_filled_records(lines, layout.delimiter))
    if not _is_pair(records[0]):
        sheet.check_record(records[0], lines, layout.delimiter, width=2)
        raise sheet.no_header_error(lines, USUAL)
    if _may_begin_with_header(records, layout, known):
        raise _header_error(records[0], layout, agents)
    for record in records:
        sheet.check_record(record, lines, layout.delimiter, width=2)
        yield record.first_line, layout.fields(record)


def _filled_records(lines: list[str], delimiter: str) -> Iterator[Record]:
    for record in sheet.records(lines, delimiter):
        is_excel_note = record.first_line == 1 and re.fullmatch(r"sep=.\s*", lines[0])
        if not is_excel_note and any(cell.strip() for cell in record.cells):
            yield record


def _is_pair(record: Record) -> bool:
    filled = [at for at, cell in enumerate(record.cells) if cell.strip()]
    return filled == [0, 1]


def _find_layout(lines: list[str], known: set[str]) -> Layout | None:
    """The labels are the column with the most agents' names, or else with the most repeats. None if that is a tie."""
    evidence: dict[Layout, tuple[int, int]] = {}
    for delimiter in sheet.DELIMITERS:
        pairs = list(filter(_is_pair, islice(_filled_records(lines, delimiter), SAMPLE_ROWS)))
        for at in (0, 1):
            values = [fold_phrase(record.cells[at]) for record in pairs]
            named = sum(_names_agents(value, known) for value in values)
            repeats = len(values) - len(set(values))
            evidence[Layout(delimiter, at)] = (named, repeats)
    best, second, *_ = sorted(evidence, key=evidence.__getitem__, reverse=True)
    if evidence[best] == evidence[second]:
        return None
    return best


def _names_agents(label: str, known: set[str]) -> bool:
    return known.issuperset(label.split(" + "))


def _may_begin_with_header(records: list[Record], layout: Layout, known: set[str]) -> bool:
    """A heading is no agent's name, and labels no other row."""
    first, *others = [layout.fields(record) for record in records]
    if fold_phrase(first[USUAL.text]) in TEXT_HEADINGS:
        return True
    label = fold_phrase(first[USUAL.label])
    if _names_agents(label, known):
        return False
    return not any(fold_phrase(other.get(USUAL.label, "")) == label for other in others if other != first)


def _header_error(record: Record, layout: Layout, agents: Collection[str]) -> FileError:
    fields = layout.fields(record)
    text = excerpt(storable(fields[USUAL.text]))
    label = excerpt(storable(fields[USUAL.label]))
    options = f"--text-column {shlex.quote(text)} --label-column {shlex.quote(label)}"
    otherwise = f"put the row `{layout.delimiter.join(layout.names())}` above it"
    if agents and label not in agents:
        otherwise = f"there is {unknown('agent', label, agents)}"
    return FileError(
        f"line {record.first_line}: this looks like a header, but not with the columns {USUAL}. "
        f"Name yours with {options}. If it is an example, {otherwise}"
    )
