"""The log, exported as CSV."""

import csv
import io
from collections.abc import AsyncIterator
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from agents.support import database
from hubsite.pages.decision_rows import older_than, withhold_text
from routing.models import Decision

EXPORT_ROWS = 100_000
EXPORT_BATCH = 200
CELL_CHARS = 32_000  # a spreadsheet's cell holds little more
COLUMNS = (
    "id",
    "created",
    "door",
    "caller",
    "user",
    "conversation",
    "message",
    "response",
    "intent",
    "agent",
    "stage",
    "confidence",
    "reason",
    "outcome",
    "route_ms",
    "total_ms",
    "input_tokens",
    "output_tokens",
    "cost",
    "trace_id",
    "revision",
)
_BYTE_ORDER_MARK = "\ufeff"  # tells Excel that the file is UTF-8
_FORMULA_SIGNS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


def csv_response(decisions: QuerySet[Decision], with_text: bool) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        _csv_chunks(decisions, with_text),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="decisions.csv"'},
    )


async def _csv_chunks(decisions: QuerySet[Decision], with_text: bool) -> AsyncIterator[str]:
    yield _BYTE_ORDER_MARK + ",".join(COLUMNS) + "\r\n"
    last = None
    for _ in range(EXPORT_ROWS // EXPORT_BATCH):
        batch: list[Decision] = await database.run(list, older_than(decisions, last)[:EXPORT_BATCH])
        if not batch:
            return
        if not with_text:
            withhold_text(batch)
        chunk = io.StringIO()
        writer = csv.writer(chunk, quoting=csv.QUOTE_NONNUMERIC)
        for decision in batch:
            writer.writerow([_safe_cell(getattr(decision, column)) for column in COLUMNS])
        yield chunk.getvalue()
        last = batch[-1]


def _safe_cell(value: Any) -> Any:
    """Text that begins like a formula gets a leading apostrophe, or a spreadsheet would run it."""
    if not isinstance(value, str):
        return value
    text = value[:CELL_CHARS]
    if value.lstrip().startswith(_FORMULA_SIGNS) or value.startswith(("\t", "\r")):
        return "'" + text
    return text
