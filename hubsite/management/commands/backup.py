import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import connection

from hubsite.boot import setup
from hubsite.management.base import HubCommand
from routing.files import backup, unfinished

_SQLITE_HEADER = b"SQLite format 3\x00"


class Command(HubCommand):
    help = "Copy a SQLite hub, running or not, with its files, to one file."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="an earlier backup there is replaced once the new one is whole")

    def handle(self, *, file: Path, **options: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError("this hub is on PostgreSQL, so back it up with pg_dump, as docs/production.md describes")
        setup.require_database()
        database = Path(connection.settings_dict["NAME"])
        try:
            target = file.resolve()
            _check_target(target, database)
            replaced = ", replacing the earlier backup" if target.exists() else ""
            with unfinished.becoming(target) as copy:
                with closing(sqlite3.connect(database)) as source:
                    source.execute("vacuum into ?", [str(copy)])  # reads one snapshot, and does not block writers
                backup.prepare(copy)
        except (OSError, sqlite3.Error) as error:
            raise CommandError(f"{file}: {getattr(error, 'strerror', error)}") from None
        self.stdout.write(f"Backed up to {file} ({file.stat().st_size / 2**20:.1f} MB){replaced}.")


def _check_target(file: Path, database: Path) -> None:
    if file.parent == database.parent and file.name.startswith(database.name + "-"):
        raise CommandError(f"{file}: SQLite keeps its own files under such names")
    if file.exists():
        if not file.is_file():
            raise CommandError(f"{file}: is not a regular file. Give the name of the file to write.")
        if file.samefile(database):
            raise CommandError(f"{file}: this is the hub's own database")
        with file.open("rb") as existing:
            if existing.read(len(_SQLITE_HEADER)) not in (_SQLITE_HEADER, b""):
                raise CommandError(f"{file}: exists and is not a backup, so it was left alone")
