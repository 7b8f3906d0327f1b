"""Mends slips of the finger in the words that the rule-based agents depend on."""

import re
from collections.abc import Iterator

_WORDS = (
    "please turn switch light lights kitchen bedroom living bathroom hallway office thermostat temperature degrees "
    "refund order"
)
_OFF = re.compile(r"\b(turn|switch|shut) of\b(?= (?:the|my|all)\b)")


def _slips(word: str) -> Iterator[str]:
    """One inner letter dropped, doubled, or swapped with the next. No such slip makes another form of the word."""
    for at in range(1, len(word) - 1):
        yield word[:at] + word[at + 1 :]
        yield word[: at + 1] + word[at:]
        yield word[:at] + word[at + 1] + word[at] + word[at + 2 :]


_MEANT = {slip: word for word in _WORDS.split() for slip in _slips(word)}


def mended(words: str) -> str:
    """Correct the slips in a lower-case text. Addresses and ids are left alone."""
    spelt = re.sub(r"(?<!\S)[a-z]+(?=[.,!?;]*(?:\s|$))", lambda found: _MEANT.get(found[0], found[0]), words)
    return _OFF.sub(r"\1 off", spelt)
