import json
from typing import Any

from django.core.management.base import CommandParser

from hubsite.boot import setup
from hubsite.management.base import HubCommand
from hubsite.management.terminal import printable
from routing.config import revisions
from routing.models import ConfigRevision

LISTED_LINES = 20


class Command(HubCommand):
    help = "List the revisions of the configuration, newest first, with what each changed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("number", nargs="?", type=int, metavar="N", help="only this one, with all of its diff")
        parser.add_argument("--json", action="store_true", dest="as_json")

    def handle(self, *, number: int | None, as_json: bool, **options: Any) -> None:
        setup.prepare()
        revisions.catch_up()
        listed = ConfigRevision.objects.defer("content")
        if number is not None:
            listed = listed.filter(pk=revisions.find(number).pk)
        if as_json:
            rows = listed.values("id", "by", "at", "summary")
            self.stdout.write(json.dumps([row | {"at": row["at"].isoformat()} for row in rows], indent=2))
        elif listed:
            for revision in listed:
                self._print(revision, whole=number is not None)
        else:
            self.note("This hub has never been configured, so it has no revisions.")

    def _print(self, revision: ConfigRevision, *, whole: bool) -> None:
        lines = revision.diff.split("\n")
        if not whole and len(lines) > LISTED_LINES:
            more = f"and {len(lines) - LISTED_LINES:,} more line(s), which `history {revision.pk}` shows"
            lines = [*lines[:LISTED_LINES], more]
        heading = f"{revision}, {revision.at:%Y-%m-%d %H:%M:%S} UTC, by {revision.by}"
        indented = [f"    {line}" for line in lines]
        self.stdout.write(printable("\n".join([heading, revision.summary, *indented])) + "\n\n")
