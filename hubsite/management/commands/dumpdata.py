import os
from typing import Any

from django.core.management.commands import dumpdata

from hubsite.boot import setup
from hubsite.management.base import explained

# Every database makes the first two for itself, with ids of its own. Tools are code, and have no table.
NOT_DATA = ["contenttypes", "auth.permission", "routing.tool"]


class Command(dumpdata.Command):
    """Django's own, with the options that make a whole hub's dump load into another database."""

    def handle(self, *labels: str, **options: Any) -> Any:
        with explained():
            setup.require_current()
        if options["output"]:
            os.umask(0o077)  # it has messages, password hashes and sessions
        if not labels:
            options["use_natural_foreign_keys"] = True
        options["exclude"] = [*options["exclude"], *(NOT_DATA if not labels else NOT_DATA[-1:])]
        return super().handle(*labels, **options)
