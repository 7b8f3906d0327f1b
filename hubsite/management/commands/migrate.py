from typing import Any

from django.core.management.commands import migrate

from hubsite import setup


class Command(migrate.Command):
    """Django's own, but it makes the data folder first."""

    def execute(self, *args: Any, **options: Any) -> Any:
        with setup.data_folder():
            return super().execute(*args, **options)
