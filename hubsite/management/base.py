"""What the hub's commands share."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django import db
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError

from agents import starter
from agents.kinds.registry import KINDS
from agents.models import AgentConfig
from agents.runtime import health
from agents.tools.catalogue import discover_now
from hubsite.boot import setup
from routing.access.permissions import Actor
from routing.config import file, store
from routing.config.schema import Config
from routing.config.service import ConfigService
from routing.config.snapshot import Snapshot
from routing.config.store import Listings
from routing.errors import FileError, Rejected


class HubCommand(BaseCommand):
    """Results go to stdout and the rest to stderr. Bad input ends in a message, never in a traceback."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }

    service = ConfigService(Actor.at_terminal())

    def execute(self, *args: Any, **options: Any) -> Any:
        with explained():
            return super().execute(*args, **options)

    def note(self, message: str) -> None:
        self.stderr.write(message, style_func=str)

    def counts(self, verb: str, counts: Mapping[str, int]) -> None:
        listed = ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count)
        self.stdout.write(f"{verb} {listed or 'nothing'}.")

    def list_mcp_tools(self, config: Config) -> Listings:
        """Ask each MCP server for its tools, which grants and policies are checked against."""
        if not config.mcp_servers:
            return {}
        listings = {}
        for name, (listing, trouble) in discover_now(config.mcp_servers).items():
            if trouble:
                self.note(f"Warning: {trouble}")
            if listing is not None:
                listings[name] = listing
        return listings

    def read_agent_cards(self, config: Config) -> None:
        """Fetch the cards now, so that an agent given only by its URL can be routed to from the first message."""
        names = [agent.name for agent in config.agents if agent.enabled and KINDS[agent.kind].has_card]
        if not names:
            return
        registered_agents = Snapshot.load().registered_agents
        for name, trouble in health.check_now([registered_agents[name] for name in names]).items():
            if trouble:
                self.note(f"Warning: {name}: {trouble}. A running hub will keep trying.")

    def prepare_committee(self) -> None:
        """Prepare the hub, with the starter committee if it has never been configured."""
        with setup.setup_lock():
            setup.prepare()
            if not store.is_configured():
                self.service.apply(file.read(starter.CONFIG))
                self.note("Loaded the starter committee.")

    def agent_names(self) -> list[str]:
        self.prepare_committee()
        return list(AgentConfig.objects.values_list("name", flat=True))


@contextmanager
def explained() -> Iterator[None]:
    """Turn expected errors into a message or an exit code, instead of a traceback."""
    try:
        yield
    except (Rejected, ImproperlyConfigured) as error:
        raise CommandError(error) from error
    except db.Error as error:
        raise CommandError(f"the database ({db.connection.settings_dict['NAME']}): {error}") from error
    except BrokenPipeError:  # as in `agenthub export | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a FileError into a CommandError that has the file's path on each line."""
    try:
        yield
    except FileError as error:
        raise CommandError("\n".join(f"{path}: {line}" for line in str(error).splitlines())) from None


def command_name() -> str:
    """How to run the hub again from this shell: `make run` does not put `agenthub` on the PATH."""
    script = sys.argv[0]
    if script.endswith(".py"):
        return f"python {script}"
    return "agenthub" if shutil.which("agenthub") else script
