import argparse
from datetime import datetime, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import CommandError, CommandParser
from django.utils import timezone
from rich.console import Console
from rich.table import Table

from agents.support.text import unknown
from hubsite.boot import setup
from hubsite.management.base import HubCommand
from routing.access.keys import key_access
from routing.config.budget_warnings import warning_for
from routing.models import Key
from routing.spend.budgets import key_state

_FIELDS = (
    "admin",
    "read_text",
    "delegate",
    "match_users",
    "agents",
    "tools",
    "rate",
    "concurrency",
    "daily_cost",
    "monthly_cost",
    "expires",
)


class Command(HubCommand):
    help = "Create, list, rotate and revoke API keys."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new key, once")
        create.add_argument("name")
        create.add_argument("--admin", action="store_true", help="may manage the hub and decide approvals")
        create.add_argument(
            "--no-text", dest="read_text", action="store_false", help="an admin key that cannot read logged messages"
        )
        create.add_argument("--delegate", action="store_true", help="may speak for end users")
        create.add_argument(
            "--match-users", action="store_true", help="an end user is the hub's user of that name or e-mail"
        )
        create.add_argument("--agents", type=_parse_names, default=[], metavar="A,B", help="default: every agent")
        create.add_argument(
            "--tools", type=_parse_names, default=[], metavar="A,B", help="to call directly; default: none"
        )
        create.add_argument("--concurrency", type=int, metavar="N", help="requests at once")
        create.add_argument("--daily-cost", type=float, metavar="USD")
        create.add_argument("--monthly-cost", type=float, metavar="USD")
        create.add_argument(
            "--expires", type=_parse_expiry, metavar="WHEN", help="a number of days, or an ISO date or time"
        )
        create.add_argument("--rate", default="", help="such as 60/minute; default: HUB_RATE_LIMIT")
        actions.add_parser("list")
        actions.add_parser("rotate", help="replace the secret; conversations and limits stay").add_argument("name")
        actions.add_parser("revoke").add_argument("name")

    def handle(self, *, action: str, **options: Any) -> None:
        setup.prepare()
        getattr(self, f"_{action}")(**options)

    def _create(self, *, name: str, **options: Any) -> None:
        existing = Key.objects.filter(name=name).first()
        if existing and existing.revoked:
            raise CommandError(f'the key named "{name}" is revoked; choose another name, or delete it in the admin')
        if existing:
            raise CommandError(f'a key named "{name}" exists; `keys rotate {name}` gives it a new secret')
        key = Key(name=name, **{field: options[field] for field in _FIELDS})
        try:
            key.full_clean(exclude=["digest", "hint"])
        except ValidationError as error:
            raise CommandError("; ".join(f"{field}: {why[0]}" for field, why in error.message_dict.items())) from None
        self._print_secret(self.service.issue_key(key))
        warning = warning_for(key)
        if warning:
            self.note(f"Warning: {warning}")

    def _rotate(self, *, name: str, **options: Any) -> None:
        key = find_key(name)
        self._print_secret(self.service.rotate_key(key, hint=key.hint))

    def _revoke(self, *, name: str, **options: Any) -> None:
        if self.service.revoke_keys([find_key(name)]):
            self.note(f"Revoked {name}.")
        else:
            self.note(f"{name} was already revoked.")

    def _list(self, **options: Any) -> None:
        table = Table("name", "begins with", "may", "agents", "tools", "rate", "state", box=None, pad_edge=False)
        for key in Key.objects.all():
            roles = ", ".join(role for role in ("admin", "delegate") if getattr(key, role))
            tools = ", ".join(key.tools)
            rate = str(key_access(key).rate)
            table.add_row(key.name, key.hint, roles, key.agents_in_words, tools, rate, key_state(key))
        Console(width=200, markup=False).print(table)

    def _print_secret(self, secret: str) -> None:
        self.stdout.write(secret)
        self.note("Store this key now: it cannot be shown again.")


def find_key(name: str) -> Key:
    key = Key.objects.filter(name=name).first()
    if key:
        return key
    raise CommandError(unknown("key", name, Key.objects.values_list("name", flat=True)))


def _parse_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    if names:
        return names
    raise argparse.ArgumentTypeError("give at least one name, or leave the option out")


def _parse_expiry(text: str) -> datetime:
    try:
        if "-" in text:
            moment = datetime.fromisoformat(text)
        else:
            days = float(text)
            moment = timezone.now() + timedelta(days=days)
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f'"{text}" is neither a number of days nor a date such as 2030-01-31'
        ) from None
    if not moment.tzinfo:
        moment = timezone.make_aware(moment)
    if moment.year >= 9999 or moment <= timezone.now():
        raise argparse.ArgumentTypeError(f'"{text}" is in the past, or too far ahead')
    return moment
