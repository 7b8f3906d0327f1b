"""Encrypts values with keys that come from the hub's secret key, one for each purpose."""

import base64
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac


def encrypt(purpose: str, value: Any) -> str:
    return _cipher(purpose).encrypt(json.dumps(value).encode()).decode()


def decrypt(purpose: str, token: str) -> Any:
    """Return the value, or None if it was encrypted for another purpose or with another secret key."""
    try:
        return json.loads(_cipher(purpose).decrypt(token))
    except InvalidToken:
        return None


def _cipher(purpose: str) -> Fernet:
    key = salted_hmac(purpose, "key", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
