"""Unicode normalisation at a cost that follows the text's length.

Done whole, it is quadratic in a run of combining marks, and one character can grow into eighteen.
"""

import re
from collections.abc import Callable

PIECE_CHARS = 300
MAX_GROWTH = 2

# A piece ends before white space where it can, so that no word is cut.
_PIECE = re.compile(rf".{{1,{PIECE_CHARS}}}(?=\s|\Z)|.{{{PIECE_CHARS}}}", re.DOTALL)


def fold_in_pieces(text: str, fold: Callable[[str], str]) -> str:
    """The end is left off a text that grows as no language does."""
    if len(text) <= PIECE_CHARS or text.isascii():
        return fold(text)
    room = MAX_GROWTH * len(text)
    folded = []
    for piece in _PIECE.finditer(text):
        folded.append(fold(piece[0]))
        room -= len(folded[-1])
        if room < 0:
            break
    return "".join(folded)
