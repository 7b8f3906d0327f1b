"""Searches the log for staff."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import F, Q, QuerySet

from routing.journal.search import index
from routing.models import Decision, LaterPart
from routing.support.terms import query_terms

MAX_QUERY_CHARS = 500


@dataclass(frozen=True)
class DecisionQuery:
    # Words, or the id of a decision or a trace.
    text: str = ""
    # Without this only ids are found, since a match would reveal the text.
    may_read_text: bool = False
    # On `intent`, `agent`, `stage` and `outcome`. One part of the message must meet all of it.
    part: Q = field(default_factory=Q)
    # On the decision's other columns.
    whole: Q = field(default_factory=Q)
    since: datetime | None = None
    until: datetime | None = None
    # The API's order. Ids grow with the time that a request began, and `created` is when it ended.
    by_id: bool = False

    def page(self, length: int, *, before: uuid.UUID | None = None, defer: Sequence[str] = ()) -> list[Decision]:
        """Return matches, newest first. First and later parts are looked up apart, so that each uses its index."""
        found = self._ordered(before).defer("transcript", *defer)
        rows = list(found.filter(self.part)[:length])
        if self.part:
            rows += found.filter(pk__in=LaterPart.objects.filter(self.part).values("decision"))[:length]
        distinct = {row.pk: row for row in rows}.values()
        return sorted(distinct, key=lambda row: (row.position, row.pk), reverse=True)[:length]  # type: ignore[attr-defined]

    def _ordered(self, before: uuid.UUID | None) -> QuerySet[Decision]:
        found = Decision.objects.filter(self.whole)
        if self.since:
            found = found.filter(created__gte=self.since)
        if self.until:
            found = found.filter(created__lt=self.until)
        identifier = _as_id(self.text)
        if identifier:
            found = found.filter(Q(pk=identifier) | Q(trace_id=identifier.hex))
        elif self.text:
            terms = query_terms(self.text)
            if not (terms and self.may_read_text):
                return found.annotate(position=F("pk")).none()
            return _newest_first(index.matching(found, terms), "words__id", before)
        return _newest_first(found, "pk" if self.by_id else "created", before)


def _newest_first(decisions: QuerySet[Decision], column: str, before: uuid.UUID | None) -> QuerySet[Decision]:
    """Matches of words go in the index's own order, so that the first page of a common word needs no sort."""
    positioned = decisions.annotate(position=F(column))
    ordered = positioned.order_by("-position", "-pk") if column == "created" else positioned.order_by("-position")
    if not before:
        return ordered
    position = before if column == "pk" else Decision.objects.filter(pk=before).values_list(column, flat=True).first()
    if position is None:  # it has been pruned, and all that is older with it
        return ordered.none()
    return ordered.filter(position__lte=position).exclude(position=position, pk__gte=before)


def _as_id(text: str) -> uuid.UUID | None:
    try:
        return uuid.UUID(text)
    except ValueError:
        return None


def any_case(column: str, text: str) -> Q:
    """Match rows whose column contains the text. SQLite's LIKE, which is quicker, knows only the cases of ASCII."""
    if text.isascii():
        return Q(**{f"{column}__icontains": text})
    letters = ("|".join(map(re.escape, sorted({char, char.lower(), char.upper()}))) for char in text)
    return Q(**{f"{column}__regex": "".join(f"({spellings})" for spellings in letters)})
