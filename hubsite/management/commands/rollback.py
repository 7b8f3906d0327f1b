from typing import Any

from django.core.management.base import CommandError, CommandParser

from agents.tools.catalogue import stored_catalogue
from hubsite.boot import setup
from hubsite.management.base import HubCommand
from routing.access.shifts import describe_shifts
from routing.access.widening import census
from routing.config import revisions, rollback
from routing.config.colleague_warnings import colleague_warnings
from routing.config.policy_findings import describe_problem, stored_problems
from routing.config.schema import ConfigError


class Command(HubCommand):
    help = "Go back to a revision of the configuration, as a new revision."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("number", type=int, metavar="N", help="as `history` lists it")

    def handle(self, *, number: int, **options: Any) -> None:
        setup.require_database()
        setup.prepare()
        revision = revisions.find(number)
        before = census()
        try:
            config = rollback.target(revision)
            plan = self.service.rollback(revision, with_servers=True, listings=self.list_mcp_tools(config))
        except ConfigError as error:
            raise CommandError(f"revision {number} would not work now, and nothing was changed:\n{error}") from None
        self.read_agent_cards(config)
        self.stdout.write("\n".join(map(str, plan.changes)) or "No changes.")
        for line in rollback.describe_lost_grants(plan) + describe_shifts(before, census()):
            self.note(line)
        for name, count in plan.lost_examples.items():
            self.note(f"{name} loses {count:,} example(s) that revision {number} did not have.")
        for name, finding in stored_problems(stored_catalogue()):
            self.note(f"Warning: {describe_problem(name, finding)}")
        for warning in colleague_warnings(plan.result.agents):
            self.note(f"Warning: {warning}")
