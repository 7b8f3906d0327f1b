"""This measures how alike texts are: by the encoder where there is one, and else by TF-IDF over n-grams."""

import math
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise

import numpy as np

from routing.classify.encoder import Array
from routing.classify.words import words

# By text. None without an encoder.
Vectors = Mapping[str, Array] | None


def similarities(texts: Sequence[str], others: Sequence[str], vectors: Vectors) -> Array:
    """Return the cosine of each of `texts` with each of `others`. Neither may be empty."""
    if vectors is None:
        lexicon = Lexicon(others)
        return np.stack([lexicon.similarities(text) for text in texts])
    cosines: Array = np.stack([vectors[text] for text in texts]) @ np.stack([vectors[text] for text in others]).T
    return cosines


class Lexicon:
    """This is an inverted index of n-grams. Words carry the meaning, and characters survive typos and inflection."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._size = len(texts)
        documents = [_tokens(text) for text in texts]
        spellings = {token: _character_grams(token) for token in set().union(*documents)}
        self._columns: dict[str, int] = {}
        entries = array("i")
        for row, tokens in enumerate(documents):
            character_grams = chain.from_iterable(spellings[token] for token in tokens)
            for kind, grams in enumerate((_word_grams(tokens), character_grams)):
                for gram, count in Counter(grams).items():
                    column = self._columns.setdefault(gram, len(self._columns))
                    entries.extend((column, row, kind, count))
        columns, rows, kinds, repeats = np.frombuffer(entries, np.intc).reshape(-1, 4).T
        # By token, so that a message's familiar words need not be cut up and looked up again.
        self._spellings = {token: self._look_up(grams) for token, grams in spellings.items()}

        # The last column stands for every unseen n-gram: it has no postings, and the highest weight.
        self._frequencies = np.bincount(columns, minlength=len(self._columns) + 1)
        self._idf = np.log((1 + self._size) / (1 + self._frequencies)) + 1
        weights = (1 + np.log(repeats)) * self._idf[columns]
        # Each text has two unit vectors, one of each kind of n-gram.
        vectors = 2 * rows + kinds
        weights = weights / np.sqrt(np.bincount(vectors, weights**2))[vectors]

        order = np.argsort(columns, kind="stable")
        self._rows = rows[order]
        self._weights = weights[order].astype(np.float32)
        self._ends = self._frequencies.cumsum()

    def similarities(self, text: str) -> Array:
        """Return the cosine between `text` and each of the lexicon's texts."""
        tokens = _tokens(text)
        if not tokens:
            return np.zeros(self._size, np.float32)
        of_words, of_characters = self._count(tokens)
        unseen = len(self._columns)
        columns = np.array([gram if type(gram) is int else unseen for gram in (*of_words, *of_characters)])
        weights = (1 + np.log([*of_words.values(), *of_characters.values()])) * self._idf[columns]
        for of_kind in (weights[: len(of_words)], weights[len(of_words) :]):
            of_kind /= 2 * math.sqrt(of_kind @ of_kind)  # unseen n-grams count here, so unfamiliar text scores low

        lengths = self._frequencies[columns]
        ends = lengths.cumsum()
        postings = np.arange(ends[-1]) + (self._ends[columns] - ends).repeat(lengths)
        products = self._weights[postings] * weights.repeat(lengths)
        return np.bincount(self._rows[postings], products, self._size).astype(np.float32)

    def _count(self, tokens: list[str]) -> tuple[Counter[int | str], Counter[int | str]]:
        """Count the word n-grams, and the character n-grams."""
        character_grams = []
        for token in tokens:
            character_grams += self._spellings.get(token) or self._look_up(_character_grams(token))
        return Counter(self._look_up(_word_grams(tokens))), Counter(character_grams)

    def _look_up(self, grams: list[str]) -> list[int | str]:
        """Return each n-gram's column, or the n-gram itself if it has none."""
        return [self._columns.get(gram, gram) for gram in grams]


def _tokens(text: str) -> list[str]:
    """Return the words, with one token for all numbers and one for all codes, so that `A17` matches `C41`."""
    tokens = []
    for word in words(text):
        if word.isalpha() or not any(map(str.isdigit, word)):
            tokens.append(word)
        elif word.isdigit():
            tokens.append("0")
        else:
            tokens.append("x0")
    return tokens


def _word_grams(tokens: list[str]) -> list[str]:
    """Return the words and their pairs. A "+" tells the word "cat" from those letters in "locate"."""
    return [f"+{token}" for token in tokens] + [f"{first}+{second}" for first, second in pairwise(tokens)]


def _character_grams(token: str) -> list[str]:
    padded = f" {token} "
    return [padded[start : start + size] for size in (3, 4, 5) for start in range(len(padded) - size + 1)]
