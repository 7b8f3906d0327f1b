import os
from typing import Any

from django.core.management.commands import dumpdata

from hubsite.boot import setup
from hubsite.management.base import explained

# Every database creates these rows for itself, with ids of its own.
GENERATED_MODELS = ["contenttypes", "auth.permission"]
# Tools are code, and have no table.
TOOL_MODEL = "routing.tool"


class Command(dumpdata.Command):
    """Django's own, with the options that make a whole hub's dump load into another database."""

    def handle(self, *labels: str, **options: Any) -> Any:
        with explained():
            setup.require_current()
        if options["output"]:
            os.umask(0o077)  # the dump contains messages, password hashes and sessions
        excluded = list(options["exclude"])
        if not labels:
            options["use_natural_foreign_keys"] = True
            excluded.extend(GENERATED_MODELS)
        excluded.append(TOOL_MODEL)
        options["exclude"] = excluded
        return super().handle(*labels, **options)
