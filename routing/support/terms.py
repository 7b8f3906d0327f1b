"""The terms that a text is indexed and searched by. They are made here, so that both databases find the same."""

import re
import unicodedata

from routing.support.folding import fold_in_pieces

MAX_TERM_CHARS = 40
# A shorter word must match whole, since nearly every text has a word that begins with it.
PREFIX_CHARS = 3

# Scripts that are written without spaces, or that attach particles to a word: Thai, Lao, Myanmar, Khmer,
# kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
# Python's \w leaves out the marks that Indic scripts spell their vowels with.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"(?:[^\W_{_UNSPACED}]|[{_INDIC}])+")
_ASCII_WORD = re.compile("[a-z0-9]+")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_RUN = re.compile(f"({_UNSPACED_RUN.pattern})|({_WORD.pattern})")
# Accents, the vowel points of Hebrew and Arabic, and what is invisible within a word. People type with or without.
_OPTIONAL = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670\u00ad\u200c\u200d]")


def index_terms(text: str) -> list[str]:
    """Return each of the text's terms once. In a script without spaces, each character and the next make a term."""
    if text.isascii():  # the same terms, several times as fast
        return list(dict.fromkeys([word[:MAX_TERM_CHARS] for word in _ASCII_WORD.findall(text.lower())]))
    folded = fold_in_pieces(text, _fold)
    terms = [word[:MAX_TERM_CHARS] for word in _WORD.findall(folded)]
    for run in _UNSPACED_RUN.findall(folded):
        terms += [run[at : at + 2] for at in range(len(run))]
    return list(dict.fromkeys(terms))


def query_terms(text: str) -> dict[str, bool]:
    """Return each term that a match must have, and whether one that begins with it will do."""
    terms = {}
    for unspaced, word in _RUN.findall(fold_in_pieces(text, _fold)):
        if word:
            terms[word[:MAX_TERM_CHARS]] = len(word) >= PREFIX_CHARS
        elif len(unspaced) == 1:
            terms[unspaced] = True
        else:
            terms |= {unspaced[at : at + 2]: False for at in range(len(unspaced) - 1)}
    return terms


def _fold(text: str) -> str:
    caseless = unicodedata.normalize("NFKD", text).casefold().replace("\u0131", "i")  # Turkish has I for its capital
    return unicodedata.normalize("NFC", _OPTIONAL.sub("", caseless))
