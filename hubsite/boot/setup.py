"""What has to exist before a hub can run: its folder, secret key, tables and first admin."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.contrib.auth.models import Group, Permission, User
from django.core.management import CommandError, call_command
from django.core.management.commands import migrate
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from routing.access.twins import active_users
from routing.config import revisions
from routing.files import backup
from routing.models.people import OPERATORS

FIRST_ADMIN = "admin"
OPERATORS_MAY = (
    "read_text",
    "view_decision",
    "view_toolcall",
    "change_breaker",
    "add_agentconfig",
    "change_agentconfig",
    "add_policy",
    "change_policy",
)
_ADVISORY_LOCK = int.from_bytes(b"agenthub")


@contextmanager
def setup_lock() -> Iterator[None]:
    """Make the folder and the secret key, and lock out other processes that are starting, on any host."""
    with ExitStack() as held:
        if settings.SECRET_KEY_FILE or connection.vendor == "sqlite":
            _prepare_folder(held)
        if connection.vendor == "postgresql":
            connection.cursor().execute("select pg_advisory_lock(%s)", [_ADVISORY_LOCK])
            held.callback(lambda: connection.cursor().execute("select pg_advisory_unlock(%s)", [_ADVISORY_LOCK]))
        yield


def _prepare_folder(held: ExitStack) -> None:
    folder = settings.HUB_DATA_DIR
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        held.enter_context(FileLock(folder / "setup.lock", is_singleton=True))
        key_file = settings.SECRET_KEY_FILE
        if key_file:
            key_file.touch(mode=0o600)
            if not key_file.read_text().strip():
                key_file.write_text(settings.SECRET_KEY)
            settings.SECRET_KEY = key_file.read_text().strip()
    except OSError as error:
        raise CommandError(f"HUB_DATA_DIR: cannot use {folder}: {error.strerror}") from None


def prepare() -> None:
    with setup_lock():
        if needs_migrating():
            call_command(migrate.Command(), verbosity=0, interactive=False, skip_checks=True)
        backup.unpack()


def database_exists() -> bool:
    """For SQLite this looks for the file, since connecting would create it."""
    if connection.vendor == "sqlite":
        return os.path.exists(connection.settings_dict["NAME"])  # noqa: PTH110
    return bool(connection.introspection.table_names())


def require_database() -> None:
    if not database_exists():
        raise CommandError(
            f"there is no hub at {connection.settings_dict['NAME']}. Is HUB_DATA_DIR or DATABASE_URL right?"
        )


def require_current() -> None:
    """For commands that change nothing, and so do not migrate."""
    require_database()
    if needs_migrating():
        raise CommandError("the database is from an older release: run `agenthub migrate` first")


def needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def first_admin() -> User | None:
    """The oldest active superuser. A hub with no users gets one, who has no password, and a group for staff."""
    if not User.objects.exists():
        with setup_lock():
            if not User.objects.exists():
                User.objects.create_superuser(FIRST_ADMIN, email="", password=None)
                with revisions.recording("terminal"):
                    group, _ = Group.objects.get_or_create(name=OPERATORS)
                group.permissions.add(*Permission.objects.filter(codename__in=OPERATORS_MAY))
    return active_users().filter(is_superuser=True).order_by("pk").first()
