"""Each step in an approval's life as a compare-and-set on its row, so that only one process takes it."""

import uuid

from django.db import transaction
from django.utils import timezone

from routing.alerts import approvals as alerts
from routing.errors import Conflict, NotFound
from routing.gate.deciders import note_who_decides
from routing.models import Approval, ToolCall
from routing.models.states import ApprovalStatus, CallStatus, Effect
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
    approval.status = status
    approval.decided_by = by
    approval.decided = timezone.now()
    approval.reported = reported
    changed = ("status", "decider_id", "decided_by", "decided", "reason", "reported")
    fields = {name: getattr(approval, name) for name in changed}
    _change_if_open(approval, **fields)
    alerts.decided(approval)


@transaction.atomic
def hand_to_approvers(approval: Approval, requirements: tuple[Requirement, ...]) -> None:
    """For a call that the asker has confirmed, and that a policy made meanwhile wants approved."""
    askers = approval.askers
    note_who_decides(approval, approval.call, requirements)
    _change_if_open(approval, effect=Effect.APPROVE, approvers=approval.approvers, askers=[*askers, *approval.askers])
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
    abandoned = ToolCall.objects.filter(status=CallStatus.RUNNING, lease__lt=now)
    if abandoned.exists():
        abandoned.update(status=CallStatus.UNKNOWN, error="the hub stopped while it ran. It may have had its effect")
    settled = unreported.exclude(call__status__in=[CallStatus.WAITING, CallStatus.RUNNING])
    return list(settled.values_list("pk", flat=True))


def take_for_report(pk: uuid.UUID) -> Approval | None:
    """None if another process has taken it."""
    taken = Approval.objects.filter(pk=pk, reported=False).update(reported=True, untold=True)
    return load(pk) if taken else None


def give_back_for_report(pk: uuid.UUID) -> None:
    Approval.objects.filter(pk=pk).update(reported=False)


def take_untold(approvals: list[Approval]) -> list[Approval]:
    return [each for each in approvals if Approval.objects.filter(pk=each.pk, untold=True).update(untold=False)]


def give_back_untold(approvals: list[Approval]) -> None:
    Approval.objects.filter(pk__in=[each.pk for each in approvals]).update(untold=True)
