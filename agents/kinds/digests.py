"""Compares texts by their words, since servers and clients trim and join them as they like."""

import hashlib

from agents.support.text import storable


def without_spaces(text: str) -> str:
    return "".join(text.split())


def text_digest(text: str) -> str:
    """Return a digest of the text's words that is short enough to keep many of in `Turn.state`."""
    return hashlib.sha256(storable(without_spaces(text)).encode()).hexdigest()[:12]
