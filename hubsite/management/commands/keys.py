from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import CommandError, CommandParser
from django.utils import timezone
from rich.console import Console
from rich.table import Table

from agents.text import unknown
from hubsite import setup
from hubsite.management.base import HubCommand
from routing.models import Key


class Command(HubCommand):
    help = "Create, list, rotate and revoke API keys."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new key, once")
        create.add_argument("name")
        create.add_argument("--rate", default="", help="such as 60/minute; default: HUB_RATE_LIMIT")
        actions.add_parser("list")
        actions.add_parser("rotate", help="replace the secret; conversations and limits stay").add_argument("name")
        actions.add_parser("revoke").add_argument("name")

    def handle(self, *, action: str, **options: Any) -> None:
        setup.prepare()
        getattr(self, f"_{action}")(**options)

    def _create(self, *, name: str, rate: str, **options: Any) -> None:
        if Key.objects.filter(name=name).exists():
            raise CommandError(f'a key named "{name}" exists; `keys rotate {name}` gives it a new secret')
        key = Key(name=name, rate=rate)
        try:
            key.full_clean(exclude=["digest", "hint"])
        except ValidationError as error:
            raise CommandError("; ".join(f"{field}: {why[0]}" for field, why in error.message_dict.items())) from None
        self._issue(key)

    def _rotate(self, *, name: str, **options: Any) -> None:
        self._issue(_find(name))

    def _revoke(self, *, name: str, **options: Any) -> None:
        key = _find(name)
        key.revoked = key.revoked or timezone.now()
        key.save()
        self.note(f"Revoked {name}.")

    def _list(self, **options: Any) -> None:
        table = Table("name", "begins with", "rate", "created", "state", box=None, pad_edge=False)
        for key in Key.objects.all():
            state = "revoked" if key.revoked else "active"
            table.add_row(key.name, key.hint, str(key.access().rate), f"{key.created:%Y-%m-%d}", state)
        Console(width=200).print(table)

    def _issue(self, key: Key) -> None:
        self.stdout.write(key.issue())
        self.note("Store this key now: it cannot be shown again.")


def _find(name: str) -> Key:
    if key := Key.objects.filter(name=name).first():
        return key
    raise CommandError(unknown("key", name, Key.objects.values_list("name", flat=True)))
