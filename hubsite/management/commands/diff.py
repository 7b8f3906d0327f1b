from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from agents.tools.catalogue import updated_listings
from hubsite.boot import setup
from hubsite.management.base import HubCommand, reading
from hubsite.management.terminal import printable
from routing.config import diff, file, store
from routing.config.policy_findings import refuse_broken_policies
from routing.config.schema import Config


class Command(HubCommand):
    help = "Show what `apply --prune` would change, field by field. Exits with 1 if anything."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, metavar="FILE")

    def handle(self, *, path: Path, **options: Any) -> None:
        with reading(path):
            config = file.read(path)
            current = Config()
            listings = self.list_mcp_tools(config)
            if setup.database_exists():
                setup.require_current()
                current = store.load_config()
                listings = updated_listings(listings)
            else:
                self.note("There is no hub here yet, so everything is new. Is HUB_DATA_DIR or DATABASE_URL right?")
            plan = store.plan(config, current, prune=True, listings=listings)
            refuse_broken_policies(config, plan, listings)
        if not plan.changes:
            self.stdout.write("No changes.")
            return
        self.stdout.write(printable("\n".join(diff.describe(plan.changes, current, plan.result))))
        raise SystemExit(1)
