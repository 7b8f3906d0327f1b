"""Says that a call waits for an approver, and what became of it. A confirmation is between the hub and the asker."""

from typing import Any

from routing.alerts import outbox
from routing.models import Alert, Approval
from routing.models.alerts import AlertType
from routing.models.states import Effect


def waiting(approval: Approval) -> None:
    approvers = {group["name"] for groups in approval.approvers for group in groups}
    _add(
        AlertType.APPROVAL_WAITING, approval, {"approvers": sorted(approvers), "expires": approval.expires.isoformat()}
    )


def decided(approval: Approval) -> None:
    _add(AlertType.APPROVAL_DECIDED, approval, {"status": str(approval.status), "decided_by": approval.decided_by})


def take_back(approval_id: object) -> None:
    Alert.objects.filter(subject=f"approval {approval_id}").delete()


def _add(event: AlertType, approval: Approval, data: dict[str, Any]) -> None:
    if approval.effect != Effect.APPROVE:
        return
    call = approval.call
    about = {field: getattr(call, field) for field in ("tool", "agent", "caller", "user", "policy")}
    alert = Alert(
        type=event,
        subject=f"approval {call.pk}",
        owner=call.owner,
        data={"id": str(call.pk), **about, **data},
        path="/approvals/",
    )
    outbox.add(alert)
