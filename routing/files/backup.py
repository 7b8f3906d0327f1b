"""Makes a copy of a SQLite hub fit to be restored. It is one file, so the stored files travel in a table of its own."""

import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from routing.files import stored
from routing.models import StoredFile

_TABLE = "backed_up_files"

# The hub may decide a waiting call after the copy is made, and its agent may carry on. Neither must happen again.
# docs/production.md has the same statements for PostgreSQL.
EXPIRE_WAITING = (
    """update routing_toolcall set status = 'expired',
    error = 'the hub was restored from a backup, and this may have run since that was made' where status = 'waiting'""",
    "update routing_approval set status = 'expired' where status = 'pending'",
    "update routing_approval set reported = true where not reported",
)


def prepare(backup: Path) -> None:
    """The copy may be of an older release, which lacks some of the tables."""
    with closing(sqlite3.connect(backup)) as copy, copy:
        tables = {name for (name,) in copy.execute("select name from sqlite_master")}
        if _index_has_deleted_words(copy, tables):
            copy.execute("insert into routing_wordindex (routing_wordindex) values ('optimize')")
            copy.commit()
            copy.execute("vacuum")
        if "routing_approval" in tables:
            for statement in EXPIRE_WAITING:
                copy.execute(statement)
        if StoredFile._meta.db_table in tables:
            _pack_files(copy)


def _index_has_deleted_words(copy: sqlite3.Connection, tables: set[str]) -> bool:
    if "routing_wordindex_removals" not in tables:
        return "routing_wordindex" in tables
    return bool(copy.execute("select removed > compacted from routing_wordindex_removals").fetchone()[0])


def _pack_files(copy: sqlite3.Connection) -> None:
    copy.execute(f"create table if not exists {_TABLE} (id text primary key, data blob)")
    for file_id, size in copy.execute(f"select id, size from {StoredFile._meta.db_table}").fetchall():
        content = stored.open_bytes(StoredFile(id=uuid.UUID(file_id), size=size))
        if content:  # or else it was deleted since the copy was made, or is still being written
            with content:
                copy.execute(f"insert or replace into {_TABLE} values (?, ?)", [file_id, content.read()])


def unpack() -> None:
    """If the database is a restored backup, move its files back into the storage, in place of those there."""
    if connection.vendor != "sqlite" or _TABLE not in connection.introspection.table_names():
        return
    folder = stored.folder()
    if folder and folder.is_relative_to(settings.HUB_DATA_DIR):  # a storage elsewhere may serve the original too
        for _ in stored.remove_strays(timezone.now()):
            pass
    with connection.cursor() as cursor:
        cursor.execute(f"select id from {_TABLE}")
        for (file_id,) in cursor.fetchall():
            [data] = cursor.execute(f"select data from {_TABLE} where id = %s", [file_id]).fetchone()
            row = StoredFile(id=uuid.UUID(file_id))
            stored.remove_bytes(row)  # an earlier attempt may have left half of it
            stored.write_into_reserve(row, data)
        cursor.execute(f"drop table {_TABLE}")
