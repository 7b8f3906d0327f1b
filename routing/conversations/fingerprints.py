"""Recognises a conversation in a stateless request, from the history that it brings."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from agents.base import Caller, Message
from agents.detection import scrub

# U+3000 is the last whitespace in Unicode.
_OTHER_SPACES = [each for each in map(chr, range(0x3001)) if each.isspace() and each != " "]


def fingerprints(caller: Caller, messages: Sequence[Message]) -> tuple[str, str]:
    """Return a digest of the last message and its reply, which survives trimming, and one of all the messages."""
    texts = [_evenly_spaced(message.text) for message in messages]
    return _digest(caller, texts[-2:]), _digest(caller, texts)


def last_fingerprint(caller: Caller, messages: Sequence[Message]) -> str:
    """The first of `fingerprints`, without reading the earlier messages."""
    return _digest(caller, [_evenly_spaced(message.text) for message in messages[-2:]])


def message_digest(caller: Caller, text: str) -> str:
    """Return the digest of one message. Like a fingerprint, it differs from caller to caller."""
    return _digest(caller, _evenly_spaced(text))


def round_digests(caller: Caller, messages: Sequence[Message]) -> tuple[str, list[str]]:
    """The first of `fingerprints`, and each `message_digest`, for one reading of the texts."""
    texts = [_evenly_spaced(message.text) for message in messages]
    return _digest(caller, texts[-2:]), [_digest(caller, text) for text in texts]


def _evenly_spaced(text: str) -> str:
    """As `" ".join(text.split())`, which is slow over a long history: it makes a string for each word.

    A pattern is as slow where the gaps are wide. Secrets are taken out first, or one could be guessed from its digest.
    """
    text = scrub(text)
    for space in _OTHER_SPACES:
        text = text.replace(space, " ")
    text = text.strip()
    if "  " not in text:
        return text
    encoded = np.frombuffer(text.encode(errors="surrogatepass"), dtype=np.uint8)
    is_space = encoded == ord(" ")
    follows_space = np.roll(is_space, 1)
    return bytes(encoded[~(is_space & follows_space)]).decode(errors="surrogatepass")


def _digest(caller: Caller, content: str | list[str]) -> str:
    return hashlib.sha256(json.dumps([caller.id, content]).encode()).hexdigest()[:32]
