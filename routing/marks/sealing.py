"""A call that waits keeps its real arguments, and its request's secrets, encrypted with the hub's secret key."""

import base64
import json

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from routing.models import Approval, ToolCall


def seal(call: ToolCall) -> str:
    """Return what to store as `Approval.sealed`, which is empty if the request has no secrets."""
    if not call.secrets:
        return ""
    return _cipher().encrypt(json.dumps([call.real_args, call.secrets]).encode()).decode()


def unseal(approval: Approval) -> ToolCall:
    """Give the approval's call its real arguments and secrets, and return it.

    If the secret key has changed, the call keeps its placeholders, and the gate refuses it for them.
    """
    call = approval.call
    if approval.sealed:
        try:
            call.real_args, secrets = json.loads(_cipher().decrypt(approval.sealed))
        except InvalidToken:
            return call
        call.secrets = {placeholder: (kind, secret) for placeholder, (kind, secret) in secrets.items()}
    return call


def _cipher() -> Fernet:
    key = salted_hmac(__name__, "key", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
