from typing import Any

from django.contrib.auth.management.commands import changepassword

from hubsite import setup


class Command(changepassword.Command):
    """Django's own, but it works on a hub that has never been started."""

    def execute(self, *args: Any, **options: Any) -> Any:
        setup.prepare()
        setup.first_admin()
        return super().execute(*args, **options)
