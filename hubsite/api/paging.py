import uuid
from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from ninja import Field, Schema


class Cursor(Schema):
    limit: int = Field(50, ge=1, le=200)
    before: uuid.UUID | None = None


class Page(Schema):
    items: list[dict[str, Any]]
    # Pass it as `before` for the next page. Null on the last.
    next: str | None


def page(rows: QuerySet[Any], cursor: Cursor, describe: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """Newest first. Ids grow with time, so a page deep in a long log costs what the first does."""
    if cursor.before:
        rows = rows.filter(pk__lt=cursor.before)
    return as_page(list(rows.order_by("-pk")[: cursor.limit + 1]), cursor, describe)


def as_page(found: list[Any], cursor: Cursor, describe: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """`found` has one row more than the limit, if there is a next page."""
    shown = found[: cursor.limit]
    has_more = len(found) > cursor.limit
    return {"items": [describe(row) for row in shown], "next": str(shown[-1].pk) if has_more else None}
