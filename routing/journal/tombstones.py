"""Keeps what a worker still holds, such as a request in flight, from bringing erased text back."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from agents.models import CallTrouble
from routing.files import stored
from routing.journal.entry import JournalEntry
from routing.models import Alert, Decision, Erasure, StoredFile, ToolCall
from routing.models.locks import lock_until_commit
from routing.spend import ledger
from routing.support.short_lived import KEPT_SECONDS

# No request is in flight for longer.
KEPT = timedelta(days=1)
# Every worker has retrained its router by then.
RETRAINED_WITHIN = timedelta(minutes=15)
# A tombstone may be committed this long after its time.
LATEST_COMMIT = timedelta(minutes=1)

_LOCK = "erasure"


def hold_journal() -> None:
    """Wait for the journals' commits that are under way, and hold up others until this transaction ends."""
    lock_until_commit(_LOCK)


def mark_callers(owners: Collection[str]) -> None:
    """Nothing more is stored of their requests that have begun. Later ones are logged, whatever becomes of `erase`."""
    Erasure.mark(owners, timezone.now())


@transaction.atomic
def mark_examples(quotes: Collection[str]) -> None:
    """No decision quotes them, though a router goes on finding them until it is retrained."""
    hold_journal()
    Erasure.mark(map(_example, quotes), timezone.now() + RETRAINED_WITHIN)


def erased_since(began: datetime) -> "Erased":
    """Return who has been erased since then. An erasure that starts later waits for the caller's transaction."""
    lock_until_commit(_LOCK, shared=True)
    return Erased(_since(began))


class Erased:
    def __init__(self, until: dict[str, datetime]) -> None:
        self._until = until

    def covers(self, subject: str, began: datetime) -> bool:
        return bool(self._until) and began < self._until.get(Erasure.digest_of(subject), began)

    def unquote(self, decision: Decision, began: datetime) -> None:
        if self._until:
            for part in decision.parts:
                part.examples = ["" if self.covers(_example(each), began) else each for each in part.examples]


class NewTombstones:
    """Tells a worker of each tombstone once, so that it can drop unlogged text and files."""

    def __init__(self) -> None:
        self._since = timezone.now() - timedelta(seconds=KEPT_SECONDS)
        self._seen: dict[str, datetime] = {}

    def take(self) -> dict[str, float]:
        """Return the time of each new tombstone, by its digest."""
        now = timezone.now()
        recent = _since(self._since)
        new = {digest: until.timestamp() for digest, until in recent.items() if self._seen.get(digest) != until}
        self._seen = recent
        self._since = now - LATEST_COMMIT
        return new


def remove_traces(entries: Sequence[JournalEntry]) -> None:
    """What such requests have stored along the way. Their cost stays in the ledger, under no name."""
    owners = {entry.decision.owner for entry in entries}
    for entry in entries:
        decision = entry.decision
        since = {"owner": decision.owner, "created__gte": entry.began}
        calls = ToolCall.objects.filter(decision=decision.pk)
        if calls.exists():
            Alert.objects.filter(**since).delete()
            calls.delete()
        stored.remove(StoredFile.objects.filter(conversation=decision.conversation, **since))
    Erasure.mark([entry.conversation.pk for entry in entries if entry.conversation], timezone.now())
    CallTrouble.objects.filter(owner__in=owners).update(detail="", owner="")
    ledger.forget_names(owners)


def remove_expired() -> None:
    expired = Erasure.objects.filter(until__lt=timezone.now() - KEPT)
    if expired.exists():
        expired.delete()


def _since(moment: datetime) -> dict[str, datetime]:
    return dict(Erasure.objects.filter(until__gt=moment).values_list("digest", "until"))


def _example(quote: str) -> str:
    return f"example {quote}"
