"""Recognises a conversation in a stateless request, from the history that it brings."""

import hashlib
import json
from collections.abc import Sequence

from agents.base import Caller, Message


def fingerprints(caller: Caller, messages: Sequence[Message]) -> tuple[str, str]:
    """One for the last message and its reply, which survives a client's trimming, and one for all of them."""
    texts = [" ".join(message.text.split()) for message in messages]
    last, whole = (
        hashlib.sha256(json.dumps([caller.id, part]).encode()).hexdigest()[:32] for part in (texts[-2:], texts)
    )
    return last, whole


def message_digest(caller: Caller, text: str) -> str:
    """For one message. Like a fingerprint, it is the caller's own."""
    return hashlib.sha256(json.dumps([caller.id, " ".join(text.split())]).encode()).hexdigest()[:32]
