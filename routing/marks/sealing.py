"""A call that waits keeps its real arguments, and its request's secrets, encrypted with the hub's secret key."""

import base64
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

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
    return _cipher().encrypt(json.dumps(value).encode()).decode()


def decrypt(token: str) -> Any:
    """Return the value, or None if it was encrypted with another secret key."""
    try:
        return json.loads(_cipher().decrypt(token))
    except InvalidToken:
        return None


def _cipher() -> Fernet:
    key = salted_hmac(__name__, "key", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
