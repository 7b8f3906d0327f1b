"""Keeps a request that is in flight while its caller is erased from bringing their text back."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from agents.models import CallTrouble
from routing.files import stored
from routing.journal.entry import JournalEntry
from routing.models import Alert, Erasure, StoredFile, ToolCall
from routing.models.locks import lock_until_commit
from routing.spend import ledger

# If `erase` is killed, its callers' requests are stored again after this long.
LONGEST_ERASURE = timedelta(minutes=15)
# No request is in flight for longer.
KEPT = timedelta(days=1)

_LOCK = "erasure"


@contextmanager
def erasing(owners: Collection[str]) -> Iterator[None]:
    """Nothing more is stored of their requests that begin before the block ends."""
    _mark(owners, timezone.now() + LONGEST_ERASURE)
    try:
        yield
    finally:
        _mark(owners, timezone.now())


def erased_since(began: datetime) -> "ErasedCallers":
    """In a transaction, which an erasure that starts later then waits for."""
    lock_until_commit(_LOCK, shared=True)
    return ErasedCallers(dict(Erasure.objects.filter(until__gt=began).values_list("digest", "until")))


class ErasedCallers:
    def __init__(self, until: dict[str, datetime]) -> None:
        self._until = until

    def covers(self, owner: str, began: datetime) -> bool:
        return bool(self._until) and began < self._until.get(_digest(owner), began)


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
    CallTrouble.objects.filter(owner__in=owners).update(detail="", owner="")
    ledger.forget_names(owners)


def remove_expired() -> None:
    expired = Erasure.objects.filter(until__lt=timezone.now() - KEPT)
    if expired.exists():
        expired.delete()


@transaction.atomic
def _mark(owners: Collection[str], until: datetime) -> None:
    lock_until_commit(_LOCK)
    for owner in owners:
        Erasure.objects.update_or_create(digest=_digest(owner), defaults={"until": until})


def _digest(owner: str) -> str:
    return hashlib.sha256(owner.encode()).hexdigest()
