"""This finds whether an encoder reads a text badly, going by what its tokenizer makes of the words."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from routing.classify.encoder import UNREADABLE, Encoder
from routing.classify.words import LETTER, UNSPACED
from routing.support.folding import fold_in_pieces

# A vocabulary lists its tokens from the most frequent down. Those in this first share of it are common.
COMMON_TOKENS = 1 / 8
# A text with this share of common words is in the encoder's language, and what is cut up is names and jargon.
FAMILIAR = 1 / 3
# Under the default encoder most English has no cuts, French has about 0.15 a letter and German 0.2.
CUTS_PER_LETTER = 0.1
# One typo or name does not make a text foreign.
MIN_CUT_WORDS = 2

_HAN = "\u3400-\u9fff\uf900-\ufaff"
_WORD = re.compile(rf"[{_HAN}]|(?:(?![{_HAN}])[{UNSPACED}])+|{LETTER}+")
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
_CODE_LINE = re.compile(r"^.*[{};][ \t\r]*$", re.MULTILINE)
_CHUNK = re.compile(rf"[{UNSPACED}]+|[^\s{UNSPACED}]+")
# A digit or a symbol, punctuation within a word, camelCase, or a command's flag.
_NOT_PROSE = re.compile(r"[0-9_/\\@#$=<>{}\[\]|]|\w[.:(]\w|[a-z][A-Z]|^-")


@dataclass(frozen=True)
class _Word:
    letters: int
    cuts: int
    unknown: bool
    common: bool


class Readability:
    """It remembers each word that it has met, so make one for each batch of texts."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self.is_multilingual = encoder.is_multilingual
        self._common_below = encoder.vocabulary_size * COMMON_TOKENS
        self._words: dict[str, _Word] = {}

    def reads_badly(self, text: str) -> bool:
        words = [self._word(word) for word in _prose_words(text)]
        if not words:
            return False
        if _has_many_unknown(words):
            return True
        return not self.is_multilingual and _is_cut_finely(words)

    def _word(self, word: str) -> _Word:
        if word not in self._words:
            tokens = [token for token in self._encoder.token_ids(word) if token not in self._encoder.marker_ids]
            unknown = not self._encoder.unknown_ids.isdisjoint(tokens)
            # Single letters come early in a vocabulary whatever their language.
            common = len(word) > 1 and len(tokens) == 1 and tokens[0] < self._common_below and not unknown
            self._words[word] = _Word(len(word), max(len(tokens) - 1, 0), unknown, common)
        return self._words[word]


def _prose_words(text: str) -> list[str]:
    """Return the words, less code, ids and addresses. Without spaces, a word is a Han character or a run of others."""
    text = fold_in_pieces(text, partial(unicodedata.normalize, "NFKC"))
    text = _CODE_BLOCK.sub(" ", text)
    text = _CODE_LINE.sub(" ", text)
    prose = [chunk for chunk in _CHUNK.findall(text) if not _NOT_PROSE.search(chunk)]
    return _WORD.findall(" ".join(prose))


def _has_many_unknown(words: Sequence[_Word]) -> bool:
    unknown_letters = sum(word.letters for word in words if word.unknown)
    return unknown_letters >= UNREADABLE * sum(word.letters for word in words)


def _is_cut_finely(words: Sequence[_Word]) -> bool:
    if sum(word.cuts > 0 for word in words) < MIN_CUT_WORDS:
        return False
    if sum(word.common for word in words) >= FAMILIAR * len(words):
        return False
    return sum(word.cuts for word in words) >= CUTS_PER_LETTER * sum(word.letters for word in words)
