"""TF-IDF similarity over word and character n-grams, from an inverted index."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from routing.classify.encoder import Array
from routing.classify.words import words

_DIGIT = re.compile(r"\d")


class Lexicon:
    """Word and character n-grams weigh the same: words carry the meaning, characters survive typos and inflection."""

    def __init__(self, texts: Sequence[str]) -> None:
        tokens = [_tokens(text) for text in texts]
        self._word_index = _Index(tokens, _word_grams)
        self._character_index = _Index(tokens, _character_grams)

    def similarities(self, text: str) -> Array:
        """The cosine between `text` and each of the lexicon's texts."""
        tokens = _tokens(text)
        return (self._word_index.similarities(tokens) + self._character_index.similarities(tokens)) / 2


def _tokens(text: str) -> list[str]:
    """The words, with one token for all numbers and one for all codes: `A17` should match an example's `C41`."""
    tokens = []
    for word in words(text):
        if word.isdigit():
            tokens.append("0")
        elif _DIGIT.search(word):
            tokens.append("x0")
        else:
            tokens.append(word)
    return tokens


def _word_grams(tokens: list[str]) -> list[str]:
    return [*tokens, *map(" ".join, pairwise(tokens))]


def _character_grams(tokens: list[str]) -> list[str]:
    grams = []
    for token in tokens:
        padded = f" {token} "
        for size in (3, 4, 5):
            for start in range(len(padded) - size + 1):
                grams.append(padded[start : start + size])
    return grams


class _Index:
    def __init__(self, documents: list[list[str]], grams: Callable[[list[str]], list[str]]) -> None:
        self._grams = grams
        self._size = len(documents)
        self._ids: dict[str, int] = {}
        entries = array("i")
        for row, tokens in enumerate(documents):
            for gram, count in Counter(grams(tokens)).items():
                entries.extend((self._ids.setdefault(gram, len(self._ids)), row, count))
        columns, rows, counts = np.frombuffer(entries, np.intc).reshape(-1, 3).T

        # The last column stands for every unseen n-gram: it has no postings, and the highest weight.
        frequencies = np.bincount(columns, minlength=len(self._ids) + 1)
        self._idf = np.log((1 + self._size) / (1 + frequencies)) + 1
        weights = (1 + np.log(counts)) * self._idf[columns]
        weights = weights / np.sqrt(np.bincount(rows, weights**2, self._size))[rows]

        order = np.argsort(columns, kind="stable")
        self._rows = rows[order]
        self._weights = weights[order].astype(np.float32)
        self._starts = np.concatenate(([0], np.cumsum(frequencies)))

    def similarities(self, tokens: list[str]) -> Array:
        counts = Counter(self._grams(tokens))
        if not counts:
            return np.zeros(self._size, np.float32)
        unseen = len(self._ids)
        columns = np.array([self._ids.get(gram, unseen) for gram in counts])
        weights = (1 + np.log(list(counts.values()))) * self._idf[columns]
        weights /= math.sqrt(weights @ weights)  # unseen n-grams count here, so unfamiliar text scores low

        starts = self._starts[columns]
        lengths = self._starts[columns + 1] - starts
        ends = lengths.cumsum()
        postings = np.arange(ends[-1]) + (starts - ends + lengths).repeat(lengths)
        products = self._weights[postings] * weights.repeat(lengths)
        return np.bincount(self._rows[postings], products, self._size).astype(np.float32)
