"""What has to exist before a hub can run: its folder, secret key, tables and first admin."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.core.management.commands import migrate
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

FIRST_ADMIN = "admin"


@contextmanager
def data_folder() -> Iterator[None]:
    """Make the folder and the secret key, and hold the folder against others that start at the same time."""
    folder = settings.HUB_DATA_DIR
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / "setup.lock"):
            if key_file := settings.SECRET_KEY_FILE:
                key_file.touch(mode=0o600)
                if not key_file.read_text().strip():
                    key_file.write_text(settings.SECRET_KEY)
                settings.SECRET_KEY = key_file.read_text().strip()
            yield
    except OSError as error:
        raise CommandError(f"HUB_DATA_DIR: cannot use {folder}: {error.strerror}") from None


def prepare() -> None:
    with data_folder():
        if needs_migrating():
            call_command(migrate.Command(), verbosity=0, interactive=False, skip_checks=True)


def database_exists() -> bool:
    """Asked without connecting, since connecting to SQLite makes the file."""
    return connection.vendor != "sqlite" or os.path.exists(connection.settings_dict["NAME"])  # noqa: PTH110


def needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def first_admin() -> User | None:
    """The oldest active superuser. A hub with no users gets one, who has no password."""
    if not User.objects.exists():
        with data_folder():
            if not User.objects.exists():
                User.objects.create_superuser(FIRST_ADMIN, email="", password=None)
    return User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first()
