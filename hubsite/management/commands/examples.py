from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from hubsite.boot import setup
from hubsite.management.base import HubCommand, reading
from hubsite.management.columns import add_column_options, chosen_columns
from hubsite.management.report import print_replay
from routing.access.permissions import Actor
from routing.classify import encoder
from routing.config.service import ConfigService
from routing.learning import labelled, lessons
from routing.learning.replay import replay


class Command(HubCommand):
    help = "Add a file of labelled messages to agents' examples."

    def add_arguments(self, parser: CommandParser) -> None:
        importing = parser.add_subparsers(dest="action", required=True).add_parser("import")
        importing.add_argument("path", type=Path, metavar="FILE", help="JSON Lines or CSV, with text and label")
        importing.add_argument("--dry-run", action="store_true", help="only show which messages would change agent")
        add_column_options(importing)

    def handle(self, *, path: Path, dry_run: bool, **options: Any) -> None:
        with reading(path):
            rows = labelled.read(path, chosen_columns(options))
            if not dry_run:
                self.prepare_committee()
            elif not setup.database_exists() or setup.needs_migrating():
                raise CommandError("there is no up-to-date hub here to replay against; start it first")
            edits = lessons.edits_from(rows)
        for edit in edits:
            self.stdout.write(f"{edit.agent}: {len(edit.added):,} new example(s)")
        known = len(rows) - sum(len(edit.added) for edit in edits)
        if known:
            message = f"{known:,} row(s) were already known"
            if any(row.conversation for row in rows):
                message += ", or are later turns of a conversation"
            self.stdout.write(message)
        if dry_run:
            loaded, _ = encoder.load(settings.HUB_ENCODER)
            print_replay(replay([], edits, loaded))
            self.note("This was a dry run: nothing was changed.")
        elif edits:
            ConfigService(Actor.at_terminal(f"import of {path.name}")).teach([], edits)
            self.note("If you keep a hub.yaml, `export` it again: applying the old one would remove these examples.")
