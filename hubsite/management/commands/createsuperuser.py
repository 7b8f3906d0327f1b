from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from hubsite.boot import setup
from hubsite.management.base import explained


class Command(createsuperuser.Command):
    """Django's own, but it works on a hub that has never been started."""

    def execute(self, *args: Any, **options: Any) -> Any:
        with explained():
            setup.prepare()
        return super().execute(*args, **options)
