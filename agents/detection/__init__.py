"""Finds card numbers, credentials and registered kinds of secret in a text, in time proportional to its length."""

from collections.abc import Collection

from agents.detection import cards, keys, passwords, private_keys
from agents.detection.found import CARDS, CREDENTIALS, Found, merge
from agents.detection.registry import DetectorFailed, detector, plugin_detectors, run_detector

__all__ = [
    "CARDS",
    "CREDENTIALS",
    "DetectorFailed",
    "Found",
    "detector",
    "find",
    "is_built_in",
    "kinds",
    "labels",
    "scrub",
]

_BUILT_IN = (CARDS, CREDENTIALS)
_BUILT_IN_LABELS = keys.LABELS | {cards.LABEL, passwords.LABEL, private_keys.LABEL}


def kinds() -> list[str]:
    """Return the built-in kinds, and then the registered ones."""
    return [*_BUILT_IN, *plugin_detectors]


def labels() -> frozenset[str]:
    """Return every label that a `Found` can have."""
    return _BUILT_IN_LABELS.union(plugin_detectors)


def is_built_in(kind: str) -> bool:
    return kind in _BUILT_IN


def find(text: str, kinds: Collection[str]) -> list[Found]:
    """Return the secrets of these kinds, in order and never overlapping, or raise `DetectorFailed`."""
    finds: list[Found] = []
    if CREDENTIALS in kinds:
        finds += private_keys.find_private_keys(text)
        finds += keys.find_keys(text)
        finds += passwords.find_passwords(text)
    if CARDS in kinds:
        finds += cards.find_cards(text)
    for kind in kinds:
        if kind in plugin_detectors:
            finds += run_detector(kind, text)
        elif kind not in _BUILT_IN:
            raise ValueError(f'no detector is named "{kind}": register it with @detector("{kind}")')
    if len(finds) > 1:
        return merge(finds)
    return finds


def scrub(text: str) -> str:
    """Replace each card and credential with its label in brackets, for logs and digests."""
    pieces = []
    position = 0
    for found in find(text, _BUILT_IN):
        pieces.append(f"{text[position : found.start]}[{found.label}]")
        position = found.end
    pieces.append(text[position:])
    return "".join(pieces)
