"""A backup of a SQLite hub is one file, so the stored files travel in a table of its own."""

import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

from django.core.files.storage import default_storage
from django.db import connection

from routing.files import stored
from routing.models import StoredFile

_TABLE = "backed_up_files"


def pack(backup: Path) -> None:
    """Add the bytes of each file that the backup has a row for."""
    with closing(sqlite3.connect(backup)) as copy, copy:
        if not copy.execute("select 1 from sqlite_master where name = ?", [StoredFile._meta.db_table]).fetchone():
            return
        for (file_id,) in copy.execute(f"select id from {StoredFile._meta.db_table}").fetchall():
            content = stored.open_bytes(StoredFile(id=uuid.UUID(file_id)))
            if not content:  # deleted since the copy was made
                continue
            with content:
                copy.execute(f"create table if not exists {_TABLE} (id text primary key, data blob)")
                copy.execute(f"insert or replace into {_TABLE} values (?, ?)", [file_id, content.read()])


def unpack() -> None:
    """If the database is a restored backup, move its files back into the storage."""
    if connection.vendor != "sqlite" or _TABLE not in connection.introspection.table_names():
        return
    with connection.cursor() as cursor:
        cursor.execute(f"select id from {_TABLE}")
        for (file_id,) in cursor.fetchall():
            row = StoredFile(id=uuid.UUID(file_id))
            cursor.execute(f"select data from {_TABLE} where id = %s", [file_id])
            default_storage.delete(row.path)  # an earlier attempt may have left half of it
            stored.write(row, cursor.fetchone()[0])
        cursor.execute(f"drop table {_TABLE}")
