import socket
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.db import connection
from filelock import FileLock, Timeout

from agents.kinds.registry import lacks_default_model
from agents.models import AgentConfig
from hubsite.auth import signin
from hubsite.boot import environment, setup
from hubsite.boot.garbage import long_lived, release_unused_memory
from hubsite.http import hosts
from hubsite.management.base import HubCommand, command_name, reading
from routing.access.allowances import visitor_access
from routing.config import file, store
from routing.config.policy_findings import refuse_broken_policies
from routing.config.schema import Config

_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Command(HubCommand):
    help = "Serve the chat, the dashboard, the admin and the API."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", default=8000, type=int)
        parser.add_argument(
            "--init", type=Path, metavar="FILE", help="what a new hub loads instead of the starter committee"
        )

    def handle(self, *, host: str, port: int, init: Path | None, **options: Any) -> None:
        with long_lived():
            from hubsite.boot.server import Server  # Twisted is slow to import, and only this command needs it

            from hubsite.asgi import application  # isort: skip

        self.check()
        for warning in environment.misspelt():
            self.note(warning)
        with _bind(host, port) as listener:
            if init:
                self._initialise(init)
            else:
                self.prepare_committee()
            port = listener.getsockname()[1]
            local_host = _bracket_ipv6(_LOOPBACK_FOR_WILDCARD.get(host, host))
            settings.HUB_SERVED_URL = settings.HUB_PUBLIC_URL or f"http://{local_host}:{port}"
            greeting = self._greeting(host, port)
            self._warn_about_setup(host)
            connection.close()
            Server(application, listener, partial(_on_ready, greeting)).run()

    def _initialise(self, path: Path) -> None:
        with reading(path):
            config = file.read(path)
            if setup.database_exists():
                setup.prepare()
                if store.is_configured():
                    if store.differs(config):
                        self.note(
                            f"{path} differs from this hub and was not loaded. "
                            f"`{command_name()} apply {path}` does that."
                        )
                    return
            listings = self.list_mcp_tools(config)
            # Check the file first, so that a broken one does not even create the data folder.
            refuse_broken_policies(config, store.plan(config, Config(), listings=listings), listings)
            with setup.setup_lock():
                setup.prepare()
                if store.is_configured():  # by a worker that started at the same time
                    return
                self.service.apply(config, listings=listings)
            self.read_agent_cards(config)
            self.note(f"Loaded {path}.")

    def _greeting(self, host: str, port: int) -> str:
        url = settings.HUB_SERVED_URL
        listening = f" (listening on {host}:{port})" if settings.HUB_PUBLIC_URL else ""
        lines = [f"Agent Hub is ready at {url}{listening}"]
        admin = setup.first_admin()
        if not admin or admin.has_usable_password():
            return lines[0]
        # Output that is not a terminal is a log, which others may read. Only a hub's first sign-in needs a link there.
        if self.stdout.isatty() or not admin.last_login:
            lines += ["", f"  Sign in as {admin.username} (works once, for an hour):", f"  {signin.link(admin, url)}"]
        port_option = f" --port {port}" if port != 8000 else ""
        lines += [
            "",
            f"  Get a new link:  {command_name()} signin{port_option}",
            f"  Set a password:  {command_name()} changepassword {admin.username}",
            "",
        ]
        return "\n".join(lines)

    def _warn_about_setup(self, host: str) -> None:
        has_other_names = settings.HUB_PUBLIC_URL or settings.HUB_ALLOWED_HOSTS
        if not has_other_names and not hosts.is_allowed(_bracket_ipv6(host)):
            self.note(
                "Only requests addressed to localhost are answered. "
                "Set HUB_PUBLIC_URL or HUB_ALLOWED_HOSTS to allow others."
            )
        if connection.vendor == "postgresql" and settings.HUB_LACKS_FOR_WORKERS:
            self.note(f"Run only one worker: several would also need {settings.HUB_LACKS_FOR_WORKERS}.")
        elif connection.vendor == "sqlite" and not self._is_only_server():
            self.note(
                f"Another hub is serving this data folder. Several workers need {settings.HUB_LACKS_FOR_WORKERS}."
            )
        if settings.HUB_PUBLIC_CHAT and not visitor_access("").has_allowance:
            self.note("HUB_PUBLIC_CHAT is on, but visitors reach no agent. Give a group named visitors an allowance.")
        if lacks_default_model(agent.spec() for agent in AgentConfig.objects.select_related("provider")):
            self.note("No default model is set. Set OPENROUTER_API_KEY or HUB_LLM_BASE_URL for llm agents to answer.")

    def _is_only_server(self) -> bool:
        self._serving = FileLock(settings.HUB_DATA_DIR / "serve.lock", blocking=False)
        with suppress(Timeout):
            self._serving.acquire()
        return self._serving.is_locked


def _bracket_ipv6(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _on_ready(greeting: str) -> None:
    release_unused_memory()
    print(greeting, flush=True)


def _bind(host: str, port: int) -> socket.socket:
    """Called before any set-up, so that nothing has been changed if the port is in use."""
    if not 0 <= port <= 65535:
        raise CommandError(f"--port: {port} is not between 0 and 65535")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise CommandError(f"cannot listen on {host}:{port}: {cause}. Choose another --host or --port.") from None
