from typing import Any

from django.core.management.base import CommandError, CommandParser

from hubsite.boot import setup
from hubsite.management.base import HubCommand
from hubsite.management.commands.keys import find_key
from routing.files import disk
from routing.journal import erasure


class Command(HubCommand):
    help = "Remove one person's conversations, decisions, tool calls, and reviewed and learned messages."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", help="a login's username, or an end user as a key names them")
        only = parser.add_mutually_exclusive_group()
        only.add_argument("--key", metavar="NAME", help="only this key's end user")
        only.add_argument("--login", action="store_true", help="only the login")
        only.add_argument("--all", dest="everyone", action="store_true", help="every caller of that name")
        parser.add_argument("--dry-run", action="store_true", help="only count them")

    def handle(self, *, user: str, key: str | None, login: bool, everyone: bool, dry_run: bool, **options: Any) -> None:
        if not user.strip():
            raise CommandError("user: is empty")
        if dry_run:
            setup.require_current()
        else:
            disk.drop_ballast_if_full()
            setup.prepare()
        owners: set[str] = set()
        if key is None:
            owners |= erasure.logins_named(user)
        if not login:
            only_key = None if key is None else find_key(key)
            owners |= erasure.end_users_named(user, only_key)
        namesakes = len(owners)
        owners = erasure.with_twins(owners)
        if not (erasure.holds_anything_of(owners) or erasure.was_stopped(user)):
            raise CommandError(f'the hub holds nothing of "{user}". Names are matched exactly, in their case.')
        if namesakes > 1 and not everyone:
            raise CommandError(f'{namesakes} callers go by "{user}". Choose with --key or --login, or give --all.')
        if dry_run:
            self.counts("Would erase", {what: rows.count() for what, rows in erasure.belonging_to(owners).items()})
            return
        with erasure.under_way(user):
            erased = erasure.erase(owners)
        self.counts("Erased", erased)
