import argparse
from collections import Counter
from datetime import timedelta
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from hubsite.boot import setup
from hubsite.boot.environment import MAX_DAYS
from hubsite.management.base import HubCommand
from routing.files import disk, stored
from routing.journal import retention, scrub
from routing.journal.pacing import paced
from routing.stats.rollups import roll_up


class Command(HubCommand):
    help = "Remove old decisions, conversations and tool calls."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--older-than", type=_parse_days, required=True, metavar="DAYS")
        parser.add_argument("--dry-run", action="store_true", help="only count them")

    def handle(self, *, older_than: timedelta, dry_run: bool, **options: Any) -> None:
        before = timezone.now() - older_than
        if dry_run:
            setup.require_current()
            self.counts("Would remove", {what: rows.count() for what, rows in retention.expired(before).items()})
            return
        disk.drop_ballast_if_full()
        setup.prepare()
        scrub.empty_log()  # on a full disk, that is the room that deleting needs
        while roll_up():
            pass
        removed = Counter(dict.fromkeys(retention.expired(before), 0))
        for what, count in paced(retention.prune(before)):
            removed[what] += count
        for _ in stored.remove_strays(before):
            pass
        scrub.finish()
        self.counts("Removed", removed)


def _parse_days(text: str) -> timedelta:
    try:
        if 0 <= float(text) <= MAX_DAYS:
            return timedelta(days=float(text))
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f'"{text}" is not a number of days from 0 to {MAX_DAYS:,}')
