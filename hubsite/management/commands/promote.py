from typing import Any

from django.core.management.base import CommandError, CommandParser

from hubsite.boot import setup
from hubsite.management.base import HubCommand
from routing.access.permissions import Actor
from routing.config import revisions
from routing.config.schema import ConfigError
from routing.rollout import actions


class Command(HubCommand):
    help = "Make an agent's candidate the agent, as a revision."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("agent", metavar="AGENT")

    def handle(self, *, agent: str, **options: Any) -> None:
        setup.require_database()
        setup.prepare()
        try:
            actions.promote(Actor.at_terminal(), agent)
        except ConfigError as error:
            raise CommandError(f"the candidate would not work, and nothing was changed:\n{error}") from None
        self.stdout.write(f"Promoted the candidate of {agent}, as revision {revisions.newest_number()}.")
        self.note("If you keep a hub.yaml, update it with `agenthub export`: applying the old one would undo this.")
