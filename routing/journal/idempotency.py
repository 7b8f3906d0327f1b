"""`Idempotency-Key`: a request runs once, and a repeat of it gets the first reply."""

import hashlib
import json
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.base import Caller
from routing.errors import Conflict, Rejected
from routing.models import IdempotencyRecord
from routing.support.inputs import check_length

KEPT = timedelta(days=1)
MAX_KEY_CHARS = 255
MAX_REPLY_BYTES = 8 * 2**20


class KeyReused(Rejected):
    code = "idempotency_key_reused"


class StillRunning(Conflict):
    retry_after = 1


class NoStoredReply(Conflict):
    pass


@dataclass(frozen=True)
class StoredReply:
    status: int
    headers: dict[str, str]
    body: str


class IdempotencyKey:
    """One caller's key, with the request that it came on."""

    def __init__(self, caller: Caller, key: str, request: str) -> None:
        check_length("Idempotency-Key", key, MAX_KEY_CHARS)
        self._owner = caller.id
        self._id = hashlib.sha256(json.dumps([caller.id, key]).encode()).hexdigest()
        # Salted with the key, which is not stored, so that an unlogged message cannot be guessed from it.
        self._request_digest = hashlib.sha256(json.dumps([key, request]).encode()).hexdigest()
        # When this request took the key, or tried to. A claim that has timed out may still land.
        self._claimed: datetime | None = None
        self._claiming = threading.Lock()

    def claim(self) -> StoredReply | None:
        """Return the first request's reply, or None if this request is the first and is to run."""
        with self._claiming:
            while True:
                first = IdempotencyRecord.objects.filter(pk=self._id).first()
                if first and first.created > timezone.now() - KEPT:
                    return self._reply_to_repeat(first)
                with suppress(IntegrityError):  # a repeat on another worker was quicker
                    self._insert()
                    return None

    def finish(self, reply: StoredReply | None) -> None:
        """A record that was erased meanwhile has no owner, and gets no reply."""
        record = IdempotencyRecord.objects.filter(pk=self._id)
        if not (reply and record.filter(owner=self._owner).update(ended=True, reply=asdict(reply))):
            record.update(ended=True)

    def free(self) -> None:
        """Give the key up, if it is this request that holds it."""
        with self._claiming:
            if self._claimed:
                IdempotencyRecord.objects.filter(pk=self._id, created=self._claimed).delete()

    @transaction.atomic
    def _insert(self) -> None:
        expired().filter(pk=self._id).delete()
        self._claimed = timezone.now()
        IdempotencyRecord.objects.create(
            id=self._id, request_digest=self._request_digest, owner=self._owner, created=self._claimed
        )

    def _reply_to_repeat(self, first: IdempotencyRecord) -> StoredReply:
        if first.request_digest != self._request_digest:
            raise KeyReused("This Idempotency-Key was used for another request. Give each request its own.")
        if first.reply:
            return StoredReply(**first.reply)
        if not first.ended:
            raise StillRunning("The first request with this Idempotency-Key is still running, or was cut off.")
        raise NoStoredReply("The first request with this Idempotency-Key has run, and its reply was not kept.")


def expired() -> QuerySet[IdempotencyRecord]:
    return IdempotencyRecord.objects.filter(created__lte=timezone.now() - KEPT)


def remove_expired() -> None:
    if expired().exists():
        expired().delete()


def forget_replies(records: QuerySet[IdempotencyRecord]) -> None:
    """The digests stay for the rest of their day, so that a repeat still runs nothing."""
    records.update(owner="", reply=None)
