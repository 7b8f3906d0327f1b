"""Finds card numbers, credentials and registered kinds of secret in a text, in time proportional to its length."""

from collections.abc import Callable, Collection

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
_MOST_ROUNDS = 3  # of looking for glued secrets; without a limit, a chain of them would take quadratic time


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
    finds = _find_built_in(text, kinds)
    if finds:
        finds = _with_neighbours(text, kinds, finds)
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
    return _replace(text, find(text, _BUILT_IN), lambda found: f"[{found.label}]")


def _find_built_in(text: str, kinds: Collection[str]) -> list[Found]:
    finds: list[Found] = []
    if CREDENTIALS in kinds:
        finds += private_keys.find_private_keys(text)
        finds += keys.find_keys(text)
        finds += passwords.find_passwords(text)
    if CARDS in kinds:
        finds += cards.find_cards(text)
    return finds


def _with_neighbours(text: str, kinds: Collection[str], finds: list[Found]) -> list[Found]:
    """Add the secrets that are glued to these, and so stand out only once these are masked."""
    for _ in range(_MOST_ROUNDS):
        finds = merge(finds)
        more = _find_built_in(_replace(text, finds, _blank), kinds)
        if not more:
            break
        finds += more
    return finds


def _blank(found: Found) -> str:
    """Return a text as long as the secret, which no detector takes for a part of one."""
    length = found.end - found.start
    if length < 3:
        return " " * length
    return "[" + " " * (length - 2) + "]"


def _replace(text: str, finds: list[Found], stand_in: Callable[[Found], str]) -> str:
    pieces = []
    position = 0
    for found in finds:
        pieces += [text[position : found.start], stand_in(found)]
        position = found.end
    pieces.append(text[position:])
    return "".join(pieces)
