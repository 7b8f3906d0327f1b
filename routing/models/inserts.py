"""This inserts the rows that every request leaves, at a fraction of what `bulk_create` spends on preparing them."""

from collections.abc import Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.expressions import DatabaseDefault

# Every database driver takes the values of these as they are.
_PLAIN_FIELDS = (models.CharField, models.TextField, models.IntegerField, models.FloatField, models.BooleanField)
_PLAIN_VALUES = (str, int, float, bool, type(None))


def insert(rows: Sequence[models.Model], on_conflict: str = "") -> None:
    """Insert rows of one model, in order. `on_conflict` is the SQL that follows those words.

    Nothing is read back, so a row does not learn a key that the database gives it.
    """
    if not rows:
        return
    connection = connections[DEFAULT_DB_ALIAS]
    meta = rows[0]._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    names = ", ".join(f'"{field.column}"' for field in fields)
    placeholders = f"({', '.join(['%s'] * len(fields))})"
    batch_size = connection.ops.bulk_batch_size(fields, rows)
    for start in range(0, len(rows), batch_size):
        batch = rows[start : start + batch_size]
        sql = f'insert into "{meta.db_table}" ({names}) values {", ".join([placeholders] * len(batch))}'
        if on_conflict:
            sql += f" on conflict {on_conflict}"
        with connection.cursor() as cursor:
            cursor.execute(sql, [_value(row, field, connection) for row in batch for field in fields])


def _value(row: models.Model, field: "models.Field[Any, Any]", connection: BaseDatabaseWrapper) -> Any:
    value = getattr(row, field.attname)
    if type(value) in _PLAIN_VALUES and isinstance(field, _PLAIN_FIELDS):
        return value
    if isinstance(value, DatabaseDefault):
        value = field.db_default
    return field.get_db_prep_save(value, connection)
