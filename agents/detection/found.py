"""What a detector found, and how finds that overlap become one."""

from dataclasses import dataclass, replace

CARDS = "cards"
CREDENTIALS = "credentials"


@dataclass(frozen=True)
class Found:
    """A secret at `text[start:end]`."""

    start: int
    end: int
    kind: str  # CARDS, CREDENTIALS or a registered detector's name
    label: str  # what it is, for the stand-in text
    ending: str  # the last four characters of a card or a prefixed key, where they are safe to show


def merge(finds: list[Found]) -> list[Found]:
    """Put finds in order, and join those that overlap. Of two with the same span, the first is kept."""
    merged: list[Found] = []
    for found in sorted(finds, key=lambda found: (found.start, -found.end)):
        if not merged or found.start >= merged[-1].end:
            merged.append(found)
        elif found.end > merged[-1].end:
            merged[-1] = replace(merged[-1], end=found.end, ending="")
    return merged
