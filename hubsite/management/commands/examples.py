from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.urls import reverse

from agents.models import AgentConfig
from hubsite.boot import setup
from hubsite.management.base import HubCommand, reading
from hubsite.management.columns import LABELLED_FILE, add_column_options, chosen_columns
from hubsite.management.report import print_replay
from hubsite.management.terminal import printable
from routing.access.permissions import Actor
from routing.classify import encoder
from routing.config.service import ConfigService
from routing.learning import labelled, lessons
from routing.learning.drafting import drafts, languages, model
from routing.learning.replay import replay
from routing.models import ExampleEdit


class Command(HubCommand):
    help = "Add to agents' examples: import a file of labelled messages, or have a model draft some."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)

        importing = actions.add_parser("import", help="add a file of labelled messages, live at once")
        importing.add_argument("path", type=Path, metavar="FILE", help=LABELLED_FILE)
        importing.add_argument("--dry-run", action="store_true", help="only show which messages would change agent")
        add_column_options(importing)

        drafting = actions.add_parser("draft", help="have a model write drafts from the agents' descriptions")
        drafting.add_argument("agent", nargs="?", metavar="AGENT", help="omitted: every routed agent")
        drafting.add_argument("--languages", default="", metavar="de,es", help="omitted: that of the descriptions")
        drafting.add_argument("--dry-run", action="store_true", help="print them and their replay, and store nothing")

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "draft":
            self._draft(options["agent"], languages.parse(options["languages"]), dry_run=options["dry_run"])
        else:
            self._import(options["path"], chosen_columns(options), dry_run=options["dry_run"])

    def _import(self, path: Path, columns: labelled.Columns, *, dry_run: bool) -> None:
        def agent_names() -> list[str]:
            self._prepare(dry_run=dry_run)
            return list(AgentConfig.objects.values_list("name", flat=True))

        actor = Actor.at_terminal(f"import of {path.name}")
        with reading(path):
            rows = labelled.read(path, columns, agent_names)
            self._prepare(dry_run=dry_run)
            edits = lessons.edits_from(rows, actor.name)
        for edit in edits:
            self.stdout.write(f"{edit.agent}: {len(edit.added):,} new example(s)")
        known = len(rows) - sum(len(edit.added) for edit in edits)
        if known:
            message = f"{known:,} row(s) were already known"
            if any(row.conversation for row in rows):
                message += ", or are later turns of a conversation"
            self.stdout.write(message)
        if dry_run:
            self._end_dry_run(edits)
        elif edits:
            ConfigService(actor).teach([], edits)
            self.note("If you keep a hub.yaml, `export` it again: applying the old one would remove these examples.")

    def _draft(self, agent: str | None, wanted_languages: Sequence[str], *, dry_run: bool) -> None:
        self._prepare(dry_run=dry_run)
        planned = drafts.plan(agent, wanted_languages)
        for note in planned.notes:
            self.note(note)
        names = ", ".join(assignment.agent for assignment in planned.assignments)
        self.note(f"Asking {model.name()} to write for {names}.")
        drafted = drafts.write(planned, Actor.at_terminal(), store=not dry_run)
        if dry_run:
            for edit in drafted.edits:
                for text in edit.added:
                    self.stdout.write(f"{edit.agent}\t{text}")
        for line in drafted.summary():
            self.stdout.write(line)
        if drafted.edits and dry_run:
            self._end_dry_run(drafted.edits)
        elif drafted.edits:
            address = settings.HUB_PUBLIC_URL + reverse("review-replay")
            self.stdout.write(f"Nothing is live yet. Read, replay and apply the drafts in the console, at {address}")
        if drafted.failures:
            causes = [f"nothing was written for {name}: {cause}" for name, cause in drafted.failures.items()]
            raise CommandError(printable("\n".join(causes)))

    def _prepare(self, *, dry_run: bool) -> None:
        if not dry_run:
            self.prepare_committee()
        elif not setup.database_exists() or setup.needs_migrating():
            raise CommandError("there is no up-to-date hub here to replay against; start it first")

    def _end_dry_run(self, edits: Sequence[ExampleEdit]) -> None:
        loaded, _ = encoder.load(settings.HUB_ENCODER)
        print_replay(replay([], edits, loaded))
        self.note("This was a dry run: nothing was changed.")
