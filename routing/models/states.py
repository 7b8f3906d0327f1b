from enum import StrEnum


class GateVerdict(StrEnum):
    """What the gate made of a call."""

    ALLOWED = "allowed"
    UNKNOWN_TOOL = "unknown_tool"
    NOT_GRANTED = "not_granted"
    INVALID = "invalid"
    DENIED = "denied"
    NEEDS_APPROVAL = "needs_approval"


class CallStatus(StrEnum):
    """What became of it."""

    REFUSED = "refused"  # by the gate
    WAITING = "waiting"
    REJECTED = "rejected"  # by staff
    EXPIRED = "expired"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    DECLINED = "declined"  # by the tool
    FAILED = "failed"
    UNKNOWN = "unknown"  # cut off by a crash or a timeout


class ApprovalStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"


class BreakerStatus(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half_open"
    FORCED_OPEN = "forced_open"
