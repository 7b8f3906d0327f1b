import os
import select
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hubsite.management.base import HubCommand
from hubsite.management.report import print_status
from hubsite.management.terminal import TERMINAL, converse, local_hub
from routing.access.rights import terminal_access
from routing.errors import Rejected
from routing.hub import Hub
from routing.request.request import HubRequest
from routing.stats.status import status


class Command(HubCommand):
    help = "Chat in the terminal."

    def handle(self, **options: Any) -> None:
        self.prepare_committee()
        conversation = uuid.uuid4().hex
        with local_hub() as (runner, hub):
            self.note("Type a message, or `status` for the metrics, `new` to start afresh, `quit` to leave.")
            for line in _messages():
                match line.strip().lower():
                    case "":
                        continue
                    case "quit" | "exit":
                        return
                    case "status":
                        print_status(status(hub.snapshot.agents.values()))
                    case "new":
                        conversation = uuid.uuid4().hex
                    case _:
                        try:
                            runner.run(_answer(hub, HubRequest(terminal_access(), line, TERMINAL, conversation)))
                        except Rejected as error:
                            self.stderr.write(str(error))
                        except KeyboardInterrupt:
                            self.note("Stopped.")


async def _answer(hub: Hub, request: HubRequest) -> None:
    # The event loop stands still at the prompt, so the hub has not been following changes.
    await hub.services.sync()
    await hub.services.trainer.settled()
    await converse(hub, request, sys.stdout)


def _messages() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401 (gives input() line editing)
    sys.stdin.reconfigure(errors="surrogateescape")  # type: ignore[union-attr]
    typed = sys.stdin.isatty()
    with suppress(EOFError):
        while True:
            lines = [input("\n> " if typed else "")]
            # Lines that are already waiting were pasted, and are one message.
            while typed and os.name == "posix" and select.select([sys.stdin], [], [], 0.02)[0]:
                lines.append(input())
            yield "\n".join(lines)
