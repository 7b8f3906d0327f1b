"""The log, exported as CSV."""

from collections.abc import AsyncIterator
from typing import Any

from django.http import StreamingHttpResponse

from agents.support import database
from hubsite.pages import spreadsheets
from routing.journal.search.query import DecisionQuery
from routing.models import Decision

EXPORT_ROWS = 100_000
EXPORT_BATCH = 200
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
    "unpriced",
    "thumb",
    "comment",
)
_THUMBS = {True: "up", False: "down", None: ""}


def response(query: DecisionQuery) -> StreamingHttpResponse:
    return StreamingHttpResponse(_chunks(query), headers=spreadsheets.as_download("decisions.csv"))


async def _chunks(query: DecisionQuery) -> AsyncIterator[str]:
    yield spreadsheets.heading(COLUMNS)
    before = None
    for _ in range(EXPORT_ROWS // EXPORT_BATCH):
        batch = await database.run(query.page, EXPORT_BATCH, before=before, defer=["steps"])
        if not batch:
            return
        if not query.may_read_text:
            for decision in batch:
                decision.withhold_text()
        yield spreadsheets.lines(map(_row, batch))
        before = batch[-1].pk


def _row(decision: Decision) -> list[Any]:
    """A message that was split has each part's value in a cell, in order."""
    cells: dict[str, Any] = {"unpriced": "yes" if decision.usage.unpriced else "", "thumb": _THUMBS[decision.good]}
    if len(decision.parts) > 1:
        for column in ("intent", "agent", "stage", "outcome"):
            cells[column] = " + ".join(getattr(part, column) or "none" for part in decision.parts)
    return [cells[column] if column in cells else getattr(decision, column) for column in COLUMNS]
