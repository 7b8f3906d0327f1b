import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hubsite.management.base import HubCommand
from hubsite.management.terminal import converse, local_hub, print_status
from routing.access import terminal_access
from routing.errors import Rejected
from routing.hub import Hub
from routing.request import Request
from routing.status import status


class Command(HubCommand):
    help = "Chat in the terminal."

    def handle(self, **options: Any) -> None:
        self.prepare_committee()
        conversation = uuid.uuid4().hex
        with local_hub() as (runner, hub):
            self.note("Type a message, or `status` for the metrics, `new` to start afresh, `quit` to leave.")
            for line in _lines():
                match line.strip().lower():
                    case "":
                        continue
                    case "quit" | "exit":
                        return
                    case "status":
                        print_status(status())
                    case "new":
                        conversation = uuid.uuid4().hex
                    case _:
                        try:
                            runner.run(_answer(hub, Request(terminal_access(), line, "terminal", conversation)))
                        except Rejected as error:
                            self.stderr.write(str(error))
                        except KeyboardInterrupt:
                            self.note("Stopped.")


async def _answer(hub: Hub, request: Request) -> None:
    # The event loop stands still at the prompt, so the hub has not been following changes.
    await hub.refresh()
    await hub.breakers.refresh()
    await hub.trainer.settled()
    await converse(hub, request, sys.stdout)


def _lines() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401 (gives input() line editing)
    with suppress(EOFError):
        while True:
            yield input("\n> " if sys.stdin.isatty() else "")
