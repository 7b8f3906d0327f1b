"""Counts the calls that waited for the asker's yes because a model had read outside content."""

from datetime import datetime

from django.db.models import Count, Q
from django.utils import timezone

from routing.models import Approval
from routing.models.states import ApprovalStatus, Effect, WaitReason


def count(since: datetime | None) -> dict[str, int]:
    """Return how many were `held`, and how many of those the asker `declined` or left unconfirmed."""
    # SQLite cannot look inside a JSON list, so this searches the list's text.
    held = Approval.objects.filter(because__icontains=WaitReason.UNTRUSTED)
    if since:
        held = held.filter(call__created__gte=since)
    # A call that has had its yes is either approved, or with its approvers under another effect.
    has_no_yes = Q(effect=Effect.CONFIRM) & ~Q(status=ApprovalStatus.APPROVED)
    still_waits = Q(status=ApprovalStatus.PENDING, expires__gt=timezone.now())
    return held.aggregate(held=Count("pk"), declined=Count("pk", filter=has_no_yes & ~still_waits))
