from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.core.management.commands import dumpdata

from hubsite.boot import setup
from hubsite.management.base import explained
from routing.files import unfinished

# Every database creates these rows for itself, with ids of its own.
GENERATED_MODELS = ["contenttypes", "auth.permission"]
# Tools are code, and have no table.
TOOL_MODEL = "routing.tool"


class Command(dumpdata.Command):
    """Django's own, with the options that make a whole hub's dump load into another database."""

    def handle(self, *labels: str, **options: Any) -> Any:
        with explained():
            setup.require_current()
        excluded = list(options["exclude"])
        if not labels:
            options["use_natural_foreign_keys"] = True
            excluded.extend(GENERATED_MODELS)
        excluded.append(TOOL_MODEL)
        options["exclude"] = excluded
        output = options["output"] and Path(options["output"])
        if not output or (output.exists() and not output.is_file()):
            return super().handle(*labels, **options)
        if output.suffix == ".zip":  # Django would write to another name
            raise CommandError(f"{output}: a dump can be compressed as .gz, .bz2 or .xz")
        try:
            # Only its owner may read it: it contains messages, password hashes and sessions.
            with explained(), unfinished.becoming(output.resolve()) as copy:
                return super().handle(*labels, **options | {"output": str(copy)})
        except OSError as error:
            raise CommandError(f"{output}: {error.strerror}") from None
