from typing import Any

from django.core.management.commands import migrate

from hubsite import setup


class Command(migrate.Command):
    """Django's own, but it makes the data folder first, and waits for any other that is migrating."""

    def execute(self, *args: Any, **options: Any) -> Any:
        with setup.alone():
            return super().execute(*args, **options)
