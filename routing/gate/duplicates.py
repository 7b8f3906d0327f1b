"""Marks a waiting call that repeats another. Call these under the lock on the approval's digest."""

import uuid
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from routing.models import Approval
from routing.models.states import CallStatus, Effect

RECENTLY = timedelta(hours=24)
# The call has had its effect, or may have.
MADE = (CallStatus.RUNNING, CallStatus.FORWARDED, CallStatus.SUCCEEDED, CallStatus.UNKNOWN)


def original_of(approval: Approval) -> uuid.UUID | None:
    """Return the same call that was recently made, or else the oldest one that waits for approval."""
    # What someone has only confirmed for themselves is nobody else's business.
    twins = _twins(approval).filter(Q(effect=Effect.APPROVE) | Q(call__owner=approval.call.owner))
    made = twins.filter(call__status__in=MADE, decided__gte=timezone.now() - RECENTLY)
    waiting = twins & Approval.pending_for_staff()
    return made.values_list("pk", flat=True).first() or waiting.values_list("pk", flat=True).last()


def mark_repeats_of(approval: Approval) -> None:
    """Mark the same calls that still wait as this one is made, even those that were asked for before it."""
    repeats = _twins(approval) & Approval.pending()
    if approval.effect != Effect.APPROVE:
        repeats = repeats.filter(call__owner=approval.call.owner)
    repeats.update(duplicate_of=approval.pk)


def _twins(approval: Approval) -> QuerySet[Approval]:
    return Approval.objects.filter(digest=approval.digest).exclude(pk=approval.pk)
