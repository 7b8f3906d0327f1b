"""A call that waits keeps its real arguments, and its request's secrets, encrypted with the hub's secret key."""

from typing import Any

from agents.support import encryption
from routing.models import Approval, ToolCall


def seal(call: ToolCall) -> str:
    """Return what to store as `Approval.sealed`, which is empty if the request has no secrets."""
    return encrypt([call.real_args, call.secrets]) if call.secrets else ""


def unseal(approval: Approval) -> ToolCall:
    """Give the approval's call its real arguments and secrets, and return it.

    If the secret key has changed, the call keeps its placeholders, and the gate refuses it for them.
    """
    call = approval.call
    unsealed = decrypt(approval.sealed) if approval.sealed else None
    if unsealed:
        call.real_args, secrets = unsealed
        call.secrets = {placeholder: (kind, secret) for placeholder, (kind, secret) in secrets.items()}
    return call


def encrypt(value: Any) -> str:
    return encryption.encrypt(__name__, value)


def decrypt(token: str) -> Any:
    """Return the value, or None if it was encrypted with another secret key."""
    return encryption.decrypt(__name__, token)
