"""Removes what is older than the operator wants to keep. The figures, the ledger and the reviewed labels stay."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django import db
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents.models import CallTrouble
from routing.alerts import outbox
from routing.files import stored
from routing.journal import scrub
from routing.journal.idempotency import forget_replies
from routing.models import (
    BreakerChange,
    Content,
    Conversation,
    Decision,
    Exchange,
    IdempotencyRecord,
    LearnedExample,
    Rehearsal,
    Spend,
    StoredFile,
    ToolCall,
)
from routing.models.states import CallStatus

# Rows go in short transactions, so that a running hub's journal never waits long.
BATCH = 500


def expired(before: datetime) -> dict[str, QuerySet[Any]]:
    settled = ToolCall.objects.exclude(status__in=[CallStatus.WAITING, CallStatus.RUNNING])
    this_month = timezone.now().date().replace(day=1)  # which budgets still count
    return {
        "decisions": Decision.objects.filter(created__lt=before),
        "learned messages": LearnedExample.objects.filter(created__lt=before),
        "exchanges": Exchange.objects.filter(created__lt=before),
        "texts of transcripts": Content.objects.filter(used__lt=before).exclude(owner=""),
        "files": StoredFile.objects.filter(created__lt=before),
        "tool calls": settled.filter(created__lt=before).exclude(approval__reported=False),
        "rehearsals": Rehearsal.objects.filter(lease__lt=before),
        "breaker changes": BreakerChange.objects.filter(created__lt=before),
        "days of spending": Spend.objects.filter(day__lt=min(before.date(), this_month)),
        "alerts": outbox.settled_before(before).filter(Q(once=None) | Q(created__date__lt=this_month)),
        "ended sessions": Session.objects.filter(expire_date__lt=timezone.now()),
    }


def prune(before: datetime) -> Iterator[tuple[str, int]]:
    """Yields what each batch removed. A decision waits until it has been counted into the figures."""
    quoting = CallTrouble.objects.filter(created__lt=before).exclude(detail="")
    if quoting.exists():
        quoting.update(detail="", owner="")
    replies = IdempotencyRecord.objects.filter(created__lt=before).exclude(owner="")
    if replies.exists():
        forget_replies(replies)
    # Files first: that frees room for the rest, and leaves none without its message if this is stopped.
    for what, rows in sorted(expired(before).items(), key=lambda item: item[0] != "files"):
        for count in in_batches(rows.filter(counted=True) if rows.model is Decision else rows):
            yield what, count


def in_batches(rows: QuerySet[Any]) -> Iterator[int]:
    if rows.model is StoredFile:
        yield from stored.remove_in_batches(rows)
        return
    size = BATCH
    while ids := list(rows.order_by().values_list("pk", flat=True)[:size]):
        try:
            _delete(rows.model.objects.filter(pk__in=ids))
        except db.OperationalError as error:
            if size == 1 or not scrub.make_room_after(error):
                raise
            size = max(len(ids) // 4, 1)
            continue
        yield len(ids)
        if len(ids) < size:  # or this would never end while more rows keep coming
            return


@transaction.atomic
def _delete(batch: QuerySet[Any]) -> None:
    if batch.model is Exchange:  # a conversation goes with its last exchange
        locked = _lock(Conversation.objects.filter(pk__in=batch.values("conversation")))
        batch.delete()
        Conversation.objects.filter(pk__in=locked, exchanges=None).delete()
        return
    if batch.model is Conversation:
        _lock(batch)
    batch.delete()


def _lock(conversations: QuerySet[Conversation]) -> list[Any]:
    """Keep an exchange from arriving in a conversation that is about to go."""
    return list(conversations.order_by("pk").select_for_update().values_list("pk", flat=True))
