"""What the log's pages and its CSV export share."""

from collections.abc import Iterable

from django.db.models import QuerySet

from routing.models import Decision, ToolCall


def older_than(decisions: QuerySet[Decision], last: Decision | None) -> QuerySet[Decision]:
    """Those that come after `last` when ordered by `-created, -pk`."""
    if last is None:
        return decisions
    return decisions.filter(created__lte=last.created).exclude(created=last.created, pk__gte=last.pk)


def withhold_text(rows: Iterable[Decision | ToolCall]) -> None:
    for row in rows:
        row.withhold_text()
