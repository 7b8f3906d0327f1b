from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from agents.support.text import unknown
from hubsite.auth import signin
from hubsite.boot import setup
from hubsite.management.base import HubCommand
from routing.access.twins import active_users


class Command(HubCommand):
    help = "Print a sign-in link that works once, for an hour."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", nargs="?", help="default: the first admin")
        parser.add_argument("--port", default=8000, type=int, help="where the hub listens, without HUB_PUBLIC_URL")

    def handle(self, *, username: str | None, port: int, **options: Any) -> None:
        setup.prepare()
        user = setup.first_admin()
        if username:
            active = active_users()
            user = active.filter(username=username).first()
            if not user:
                raise CommandError(unknown("active user", username, active.values_list("username", flat=True)))
        if not user:
            raise CommandError("no admin is active")
        self.stdout.write(signin.link(user, settings.HUB_PUBLIC_URL or f"http://127.0.0.1:{port}"))
