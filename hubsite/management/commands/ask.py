import json
import sys
from typing import Any

from django.core.management.base import CommandParser

from hubsite.management.base import HubCommand
from hubsite.management.terminal import converse, local_hub
from routing.access.rights import terminal_access
from routing.hub import Hub
from routing.models.outcome import Outcome
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.request import MAX_MESSAGE_CHARS, HubRequest


class Command(HubCommand):
    help = "Send one message and print the answer."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("text", help="the message, or - to read it from standard input")
        parser.add_argument("--agent", default="", metavar="ID", help="skip routing")
        parser.add_argument("--json", dest="as_json", action="store_true", help="print what /api/chat would return")

    def handle(self, *, text: str, agent: str, as_json: bool, **options: Any) -> None:
        if text == "-":
            text = sys.stdin.buffer.read(4 * MAX_MESSAGE_CHARS + 1).decode("utf-8-sig", "surrogateescape")
        request = HubRequest(terminal_access(), text, "terminal", agent=agent)
        self.prepare_committee()
        with local_hub() as (runner, hub):
            draft = runner.run(_collect(hub, request) if as_json else converse(hub, request, sys.stderr))
        if as_json:
            self.stdout.write(json.dumps(draft.for_caller(), indent=2))
        if any(part.outcome in (Outcome.FAILED, Outcome.UNAVAILABLE) for part in draft.parts):
            raise SystemExit(1)


async def _collect(hub: Hub, request: HubRequest) -> DecisionDraft:
    return await hub.handle(request).collect()
