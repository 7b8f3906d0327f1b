"""The index of words: FTS5 on SQLite, and GIN on PostgreSQL. Migration 0011 makes them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db import connection
from django.db.models import BooleanField, QuerySet
from django.db.models.expressions import RawSQL

from routing.models import Decision, DecisionWords, LaterPart
from routing.models.inserts import insert
from routing.support.terms import index_terms

PAGES_PER_STEP = 200

_SQLITE_MATCH = "in (select rowid from routing_wordindex where routing_wordindex match %s)"
# The array keeps the planner from walking the whole table in order, in the hope of early matches.
_POSTGRESQL_MATCH = """= any(array(
    select id from routing_decisionwords where array_to_tsvector(string_to_array(text, ' ')) @@ %s::tsquery))"""


def words_of(decision: Decision) -> str:
    """Call this with the decision as it is stored, so that withheld text is left out."""
    return " ".join(index_terms(f"{decision.message} {decision.response}"))


def add(decisions: Iterable[tuple[Decision, str]]) -> None:
    """Index the decisions, each of which comes with its `words_of`."""
    words = []
    later_parts = []
    for decision, text in decisions:
        if text:
            words.append(DecisionWords(decision_id=decision.pk, text=text))
        for part in decision.parts_beyond_columns:
            columns = part.model_dump(include={"intent", "agent", "stage", "outcome"})
            later_parts.append(LaterPart(decision_id=decision.pk, **columns))
    insert(words)
    insert(later_parts)


def matching(decisions: QuerySet[Decision], terms: Mapping[str, bool]) -> QuerySet[Decision]:
    return decisions.filter(words__isnull=False).filter(_has_all(terms, "routing_decisionwords.id"))


def ids_matching(terms: Mapping[str, bool]) -> QuerySet[DecisionWords, Any]:
    """For use as a subquery, in which the table goes by another name."""
    return DecisionWords.objects.filter(_has_all(terms, "id")).values("decision")


def _has_all(terms: Mapping[str, bool], id_column: str) -> RawSQL:
    """`terms` are from `query_terms`, and so hold no character that either query language gives a meaning."""
    if connection.vendor == "sqlite":
        query = " ".join(f'"{term}"*' if is_prefix else f'"{term}"' for term, is_prefix in terms.items())
        return RawSQL(f"{id_column} {_SQLITE_MATCH}", [query], BooleanField())
    query = " & ".join(f"'{term}':*" if is_prefix else f"'{term}'" for term, is_prefix in terms.items())
    return RawSQL(f"{id_column} {_POSTGRESQL_MATCH}", [query], BooleanField())


def compact() -> Iterator[bool]:
    """FTS5 only marks a row's words as deleted. This rewrites the index without them, in short transactions.

    A trigger counts the deletions, so that any process can finish what another was stopped in.
    """
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        removed, compacted = cursor.execute("select removed, compacted from routing_wordindex_removals").fetchone()
    if removed == compacted:
        return
    has_merged = _merge(-PAGES_PER_STEP)  # a negative number starts a merge of everything
    while has_merged:
        yield True
        has_merged = _merge(PAGES_PER_STEP)
    with connection.cursor() as cursor:
        cursor.execute("update routing_wordindex_removals set compacted = max(compacted, %s)", [removed])
    yield True


def _merge(pages: int) -> bool:
    """Returns whether there was work to do, which FTS5 shows only in the count of changes."""
    with connection.cursor() as cursor:
        before = connection.connection.total_changes
        cursor.execute("insert into routing_wordindex (routing_wordindex, rank) values ('merge', %s)", [pages])
        return bool(connection.connection.total_changes - before > 1)
