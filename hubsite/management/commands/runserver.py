from typing import Any

from django.core.management.base import CommandError, CommandParser

from hubsite.management.base import HubCommand, command_name


class Command(HubCommand):
    help = "Not used here: Django's development server has no websockets. Use `serve`."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("address", nargs="?")

    def handle(self, **options: Any) -> None:
        raise CommandError(f"Django's development server has no websockets. Run `{command_name()} serve`.")
