import json
from typing import Any

from django.core.management.base import CommandParser

from hubsite.boot import setup
from hubsite.management.base import HubCommand
from hubsite.management.report import print_status
from routing.config.snapshot import Snapshot
from routing.stats.status import status


class Command(HubCommand):
    help = "Show each agent's state and traffic."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", dest="as_json", action="store_true")

    def handle(self, *, as_json: bool, **options: Any) -> None:
        setup.prepare()
        figures = status(Snapshot.load().agents.values())
        if as_json:
            self.stdout.write(json.dumps(figures, indent=2))
        else:
            print_status(figures)
