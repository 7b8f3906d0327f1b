from enum import StrEnum


def choices(states: type[StrEnum]) -> list[tuple[str, str]]:
    return [(state.value, state.replace("_", " ")) for state in states]


class GateVerdict(StrEnum):
    """What the gate made of a call."""

    ALLOWED = "allowed"
    UNKNOWN_TOOL = "unknown_tool"
    NOT_GRANTED = "not_granted"
    INVALID = "invalid"
    DENIED = "denied"
    NEEDS_APPROVAL = "needs_approval"
    UNCONFIRMED = "unconfirmed"  # it needs a yes from the asker
    NOT_CONNECTED = "not_connected"  # it needs the asker's own account at an MCP server
    NO_PERSON = "no_person"  # and only a person has one


class CallStatus(StrEnum):
    """What became of it."""

    REFUSED = "refused"  # by the gate
    WAITING = "waiting"
    JOINED = "joined"  # the same call was already waiting
    REJECTED = "rejected"  # by whoever was to decide
    WITHDRAWN = "withdrawn"  # by the asker
    EXPIRED = "expired"
    CONFIRMED = "confirmed"  # a consultation, which the turn that carries on from the yes is to make
    RUNNING = "running"
    FORWARDED = "forwarded"  # to the client whose tool it is, which has yet to bring the result
    SUCCEEDED = "succeeded"
    DECLINED = "declined"  # by the tool
    FAILED = "failed"
    UNKNOWN = "unknown"  # cut off by a crash or a timeout


class ApprovalStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"


class Effect(StrEnum):
    """What a policy does with a call that it matches, the strongest first."""

    DENY = "deny"
    APPROVE = "approve"  # it waits for staff, or for the policy's approvers
    CONFIRM = "confirm"  # it waits for the asker
    ALLOW = "allow"  # the gate asks no question of its own


class WaitReason(StrEnum):
    """Why a call waits for a person."""

    INFERRED = "inferred"  # the hub, and not the user, put the request before its agent
    UNTRUSTED = "untrusted"  # the model that made it had been given outside content
    POLICY = "policy"


class BreakerStatus(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half_open"
    FORCED_OPEN = "forced_open"
