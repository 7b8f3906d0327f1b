import json
from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from agents.support import resources
from agents.tools.catalogue import stored_listings
from hubsite.boot import environment
from hubsite.management.base import HubCommand
from hubsite.management.terminal import printable
from routing.config.snapshot import Snapshot
from routing.doctor.checks import Check, examine_hub

_SUBJECTS = {
    "agent": "agent {}",
    "agent_setup": "set-up of {}",
    "router": "LLM router",
    "mcp_server": "MCP server {}",
    "policies": "policies",
    "encoder": "encoder",
    "budget": "budgets",
    "identity_provider": "identity provider {}",
}


class Command(HubCommand):
    help = "Call each model, remote agent and MCP server, and say what to mend."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", dest="as_json", action="store_true")

    def handle(self, *, as_json: bool, **options: Any) -> None:
        self.prepare_committee()
        for warning in environment.misspelt():
            self.note(warning)
        checks = resources.run(examine_hub(Snapshot.load(), stored_listings()))
        failed = sum(check.status == "failed" for check in checks)
        if as_json:
            self.stdout.write(json.dumps({"ok": not failed, "checks": [asdict(check) for check in checks]}, indent=2))
        else:
            for check in checks:
                self._print(check)
            self.stdout.write(f"{failed} of {len(checks)} checks failed." if failed else "No check failed.")
        if failed:
            raise SystemExit(1)

    def _print(self, check: Check) -> None:
        subject = _SUBJECTS[check.kind].format(check.name)
        self.stdout.write(printable(f"{check.status:9}{subject}: {check.detail}"))
        if check.fix:
            self.stdout.write(f"{'':9}{check.fix}")
