"""CSV that a spreadsheet opens as it was meant."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

CONTENT_TYPE = "text/csv; charset=utf-8"
CELL_CHARS = 32_000  # a spreadsheet's cell holds little more

_BYTE_ORDER_MARK = "\ufeff"  # tells Excel that the file is UTF-8
_FORMULA_SIGNS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


def heading(columns: Sequence[str]) -> str:
    return _BYTE_ORDER_MARK + ",".join(columns) + "\r\n"


def lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_safe_cell, row) for row in rows)
    return text.getvalue()


def as_download(name: str) -> dict[str, str]:
    return {"Content-Type": CONTENT_TYPE, "Content-Disposition": f'attachment; filename="{name}"'}


def _safe_cell(value: Any) -> Any:
    """Text that begins like a formula gets a leading apostrophe, or a spreadsheet would run it."""
    if not isinstance(value, str):
        return value
    text = value[:CELL_CHARS]
    if value.lstrip().startswith(_FORMULA_SIGNS) or value.startswith(("\t", "\r")):
        return "'" + text
    return text
