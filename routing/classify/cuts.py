"""Where a message might be cut in two, and how long each side would be. The text is read once for all its cuts."""

import re
from itertools import pairwise

from agents.support.quoting import unquoted
from routing.classify.words import CODE, words

MIN_WORDS = 3

POINTS_AHEAD = re.compile(r"\b(?:this|these|following|below)\b", re.IGNORECASE)
_JOIN = r"(?:and|also|then|plus|but|after that|afterwards)\b"
_CUT = re.compile(
    r"(?=[\s;,\u3002\uff1b\uff1f\uff01])"  # only to pass over other characters quickly
    rf"(?:(?<=[.?!])\s+|[;,]\s+|(?<!\s)\s++(?={_JOIN})|[\u3002\uff1b\uff1f\uff01])(?:{_JOIN},?\s+)*",
    re.IGNORECASE,
)


class Cuts:
    def __init__(self, masked: str) -> None:
        self.masked = masked
        self._cuts = list(_CUT.finditer(masked))
        # How many words, and how many stretches with a code or a pointer, come before each edge of a cut.
        self._words = {0: 0}
        self._pointers = {0: 0}
        # How many leave enough for a request on either side.
        self.count = 0
        if not self._cuts:
            return
        edges = [0, *(edge for cut in self._cuts for edge in cut.span()), len(masked)]
        for start, end in pairwise(edges):
            stretch = unquoted(masked[start:end])
            self._words[end] = self._words[start] + len(words(stretch))
            self._pointers[end] = self._pointers[start] + bool(CODE.search(stretch) or POINTS_AHEAD.search(stretch))
        self.count = len(self.between(0, len(masked)))

    def between(self, start: int, end: int) -> list[re.Match[str]]:
        """Those that leave enough for a request on either side, the most even first."""

        def shorter_side(cut: re.Match[str]) -> int:
            return min(self._length(start, cut.start()), self._length(cut.end(), end))

        inside = [cut for cut in self._cuts if start <= cut.start() and cut.end() <= end]
        return sorted((cut for cut in inside if shorter_side(cut) >= MIN_WORDS), key=shorter_side, reverse=True)

    def pieces(self, most: int) -> list[str]:
        """The text, divided at cuts that are spread along it."""
        usable = sorted(self.between(0, len(self.masked)), key=re.Match.start) if self.count else []
        step = len(usable) // most + 1
        edges = [0, *(edge for cut in usable[step - 1 :: step] for edge in cut.span()), len(self.masked)]
        return [unquoted(self.masked[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def _length(self, start: int, end: int) -> int:
        """A code or a pointer stands for more words, so "refund A17" and "translate this" are long enough."""
        return self._words[end] - self._words[start] + (self._pointers[end] > self._pointers[start])


def end_before(masked: str, start: int) -> int:
    """Where the clause before the one at `start` ends, less the words that join them."""
    return next((cut.start() for cut in _CUT.finditer(masked, 0, start) if cut.end() == start), start)
