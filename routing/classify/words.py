"""The classifier reads a text in one case and one Unicode form, as words in any script."""

import re
import unicodedata

from routing.support.folding import fold_in_pieces

# Scripts that are written without spaces, or that attach particles to a word: Thai, Lao, Myanmar, Khmer,
# kana, Han and Hangul.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
# Python's \w leaves out the combining marks that Indic scripts spell their vowels with.
LETTER = rf"(?:[^\W{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
# Such as an order's or a ticket's: A17, INV-2041, #17.
CODE = re.compile(r"\b[a-z]{1,3}-?\d{2,}\b|#\d+", re.IGNORECASE)

_WORD = re.compile(rf"[{UNSPACED}]|{LETTER}+(?:'{LETTER}+)?")
# The same for ASCII, and several times as fast.
_ASCII_WORD = re.compile(r"\w+(?:'\w+)?", re.ASCII)


def fold(text: str) -> str:
    return fold_in_pieces(text, _fold)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")


def fold_phrase(text: str) -> str:
    """Fold the text, and leave one space between words however they were spaced."""
    return " ".join(fold(text).split())


def words(text: str) -> list[str]:
    """In a script without spaces, each character counts as a word."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(fold(text))
