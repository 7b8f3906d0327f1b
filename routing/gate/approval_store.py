"""Each step in an approval's life as a compare-and-set on its row, so that only one process takes it."""

import uuid
from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from routing.alerts import approvals as alerts
from routing.errors import Conflict, NotFound
from routing.gate import duplicates
from routing.gate.deciders import note_who_decides
from routing.models import Approval, ToolCall
from routing.models.locks import lock_until_commit
from routing.models.states import ApprovalStatus, CallStatus, Effect, WaitReason
from routing.policies.approvers import Requirement

_CALL_FIELDS = ["status", "verdict", "policy", "error", "lease"]


def load(pk: uuid.UUID) -> Approval:
    approval = Approval.objects.select_related("call").filter(pk=pk).first()
    if not approval:
        raise NotFound("There is no such approval.")
    return approval


@transaction.atomic
def settle(approval: Approval, status: ApprovalStatus, by: str, *, reported: bool) -> None:
    """Store the decision, with the call as it now stands. Raises `Conflict` unless it was still open."""
    lock_until_commit(f"approval {approval.digest}")
    approval.status = status
    approval.decided_by = by
    approval.decided = timezone.now()
    approval.reported = reported
    approval.sealed = ""
    changed = ("status", "decider_id", "decided_by", "decided", "reason", "reported", "sealed")
    fields = {name: getattr(approval, name) for name in changed}
    _change_if_open(approval, **fields)
    if approval.call.status in duplicates.MADE:
        duplicates.mark_repeats_of(approval)
    alerts.decided(approval)


@transaction.atomic
def hand_to_approvers(approval: Approval, requirements: tuple[Requirement, ...]) -> None:
    """Turn a call that the asker has confirmed into one that waits for approval."""
    lock_until_commit(f"approval {approval.digest}")
    askers = approval.askers
    note_who_decides(approval, approval.call, requirements)
    _change_if_open(
        approval,
        effect=Effect.APPROVE,
        because=list(dict.fromkeys([*approval.because, WaitReason.POLICY])),
        approvers=approval.approvers,
        askers=sorted({*askers, *approval.askers}),
        duplicate_of=duplicates.original_of(approval) or approval.duplicate_of,
    )
    approval.effect = Effect.APPROVE
    alerts.waiting(approval)


def _change_if_open(approval: Approval, **fields: object) -> None:
    if not Approval.pending().filter(pk=approval.pk, effect=approval.effect).update(**fields):
        stored = load(approval.pk)
        if stored.decided:
            raise Conflict(f"This was already {stored.state} by {stored.decided_by}.")
        if stored.state == ApprovalStatus.PENDING:
            raise Conflict("This now waits for approval.")
        raise Conflict("This has expired.")
    approval.call.save(update_fields=_CALL_FIELDS)


def settle_lapsed() -> list[uuid.UUID]:
    """Returns the approvals whose callers have yet to hear. It writes nothing while all is well."""
    now = timezone.now()
    unreported = Approval.objects.filter(reported=False).order_by()
    for pk in unreported.filter(status=ApprovalStatus.PENDING, expires__lte=now).values_list("pk", flat=True):
        with transaction.atomic():
            if Approval.objects.filter(pk=pk, status=ApprovalStatus.PENDING).update(status=ApprovalStatus.EXPIRED):
                ToolCall.objects.filter(pk=pk).update(status=CallStatus.EXPIRED, error="nobody decided in time")
                alerts.decided(load(pk))
    still_sealed = Approval.objects.exclude(sealed="").exclude(status=ApprovalStatus.PENDING).order_by()
    if still_sealed.exists():  # it has expired, here or in a backup
        still_sealed.update(sealed="")
    return list(_to_report().values_list("pk", flat=True))


def settle_abandoned(suspected: Collection[uuid.UUID]) -> set[uuid.UUID]:
    """Gives up the `suspected` calls whose leases are still lapsed, and returns those to suspect next time.

    A lease also lapses while the database takes no writes. So a call is first only suspected, in a write, and its
    process has until the next sweep to be heard.
    """
    lapsed = ToolCall.objects.filter(status=CallStatus.RUNNING, lease__lt=timezone.now()).order_by()
    if not lapsed.exists():
        return set()
    with transaction.atomic():
        error = "the hub stopped while it ran. It may have had its effect"
        lapsed.filter(pk__in=suspected).update(status=CallStatus.UNKNOWN, error=error)
        return set(lapsed.select_for_update().values_list("pk", flat=True))


def _to_report() -> QuerySet[Approval]:
    unreported = Approval.objects.filter(reported=False).order_by()
    return unreported.exclude(call__status__in=[CallStatus.WAITING, CallStatus.RUNNING])


@transaction.atomic
def take_for_report(pk: uuid.UUID) -> Approval | None:
    """Claim the approval to report on it. Return None if another process has, or if its call has not ended."""
    has_ended = _to_report().filter(pk=pk).exists()
    if has_ended and Approval.objects.filter(pk=pk, reported=False).update(reported=True, untold=True):
        return load(pk)
    return None


def give_back_for_report(pk: uuid.UUID) -> None:
    Approval.objects.filter(pk=pk).update(reported=False, untold=False)


def take_untold(approvals: list[Approval]) -> list[Approval]:
    return [each for each in approvals if Approval.objects.filter(pk=each.pk, untold=True).update(untold=False)]


def give_back_untold(approvals: Collection[Approval]) -> None:
    Approval.objects.filter(pk__in=[each.pk for each in approvals]).update(untold=True)
