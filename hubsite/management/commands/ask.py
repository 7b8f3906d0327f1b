import json
import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from agents.files import MAX_FILE_BYTES
from hubsite.management.base import HubCommand
from hubsite.management.terminal import TERMINAL, converse, local_hub
from routing.access.rights import terminal_access
from routing.errors import FileError
from routing.files.uploads import Upload, upload_of
from routing.hub import Hub
from routing.request.draft import DecisionDraft
from routing.request.request import MAX_MESSAGE_CHARS, HubRequest


class Command(HubCommand):
    help = "Send one message and print the answer."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("text", nargs="?", help="the message, or - to read it from standard input")
        parser.add_argument(
            "--file",
            dest="files",
            type=Path,
            action="append",
            default=[],
            metavar="PATH",
            help="send it too; may be repeated",
        )
        parser.add_argument("--agent", default="", metavar="ID", help="skip routing")
        parser.add_argument("--json", dest="as_json", action="store_true", help="print what /api/chat would return")

    def handle(self, *, text: str | None, files: list[Path], agent: str, as_json: bool, **options: Any) -> None:
        if text is None and not files:
            raise CommandError("give a message, or a file with --file", returncode=2)
        if text == "-":
            text = sys.stdin.buffer.read(4 * MAX_MESSAGE_CHARS + 1).decode("utf-8-sig", "surrogateescape")
        request = HubRequest(
            terminal_access(), text or "", TERMINAL, agent=agent, files=[_read(path) for path in files]
        )
        self.prepare_committee()
        with local_hub() as (runner, hub):
            draft = runner.run(_collect(hub, request) if as_json else converse(hub, request, sys.stderr))
        if as_json:
            self.stdout.write(json.dumps(draft.for_caller(), indent=2))
        if draft.has_failed:
            raise SystemExit(1)


def _read(path: Path) -> Upload:
    try:
        return upload_of(path.name, "", [FileError.read(path, MAX_FILE_BYTES)])
    except FileError as error:
        raise CommandError(f"{path}: {error}") from None


async def _collect(hub: Hub, request: HubRequest) -> DecisionDraft:
    return await hub.handle(request).collect()
