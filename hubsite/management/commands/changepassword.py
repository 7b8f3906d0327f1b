from typing import Any

from django.contrib.auth.management.commands import changepassword

from hubsite.boot import setup
from hubsite.management.base import explained


class Command(changepassword.Command):
    """Django's own, but it works on a hub that has never been started."""

    def execute(self, *args: Any, **options: Any) -> Any:
        with explained():
            setup.prepare()
        setup.first_admin()
        return super().execute(*args, **options)
