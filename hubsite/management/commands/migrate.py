from typing import Any

from django.core.management.commands import migrate

from hubsite.boot import setup
from hubsite.management.base import explained


class Command(migrate.Command):
    """Django's own, but it makes the data folder first, and waits for any other that is migrating."""

    def execute(self, *args: Any, **options: Any) -> Any:
        with explained(), setup.setup_lock():
            return super().execute(*args, **options)
