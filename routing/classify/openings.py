"""The examples show how requests open, which tells "and write an email" from "and April" or "and the fan"."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from routing.classify.encoder import Array, Encoder
from routing.classify.examples import Example, Source
from routing.classify.words import words

# The weights, in log-odds, of how often each of a text's first two words comes first and second in an example.
PLACES = np.array([[4.2, 1.2], [3.8, 1.5]])
# The items of a list are alike. This is the weight of that, and the range of likeness that counts.
LIKENESS = -4.6
UNRELATED, ALIKE = 0.15, 0.6
# So many words before a joint may be the list's last item.
ITEM_WORDS = 4
# How strongly the weights that judge a word by its vector are held to 0.
PRIOR = 2.0


class Openings:
    def __init__(self, examples: Sequence[Example], encoder: Encoder | None) -> None:
        """Count where each word stands. With an encoder, also fit a line that carries this over to other words."""
        self._encoder = encoder if encoder and encoder.token_table is not None else None
        texts = [words(each.text) for each in examples if each.source not in (Source.NAME, Source.DESCRIPTION)]
        self._counts = Counter(word for text in texts for word in text)
        self._in_place = {word: np.zeros(2) for word in self._counts}
        for text in texts:
            for place, word in enumerate(text[:2]):
                self._in_place[word][place] += 1
        self._usual = np.full(2, len(texts) / max(self._counts.total(), 1))
        self._line = self._fit_line()

    def log_odds(self, before: Sequence[str], after: Sequence[str]) -> float:
        """Return the evidence that the words `after` open a request, and do not go on from those `before`."""
        evidence = sum(weights @ self._places(word) for weights, word in zip(PLACES, after, strict=False))
        if self._encoder and before and after and (item := self._encoder.skim(after[0])).any():
            likeness = max(float(item @ self._encoder.skim(word)) for word in before[-ITEM_WORDS:])
            evidence += LIKENESS * (min(likeness, ALIKE) - UNRELATED)
        return float(evidence)

    def _places(self, word: str) -> Array:
        """Return how much more often than most words this one comes first, and second. Its vector counts as one use."""
        expected = self._usual
        if self._encoder and self._line is not None:
            expected = expected + self._encoder.skim(word) @ self._line
        shares: Array = (self._in_place.get(word, 0) + expected) / (self._counts[word] + 1) - self._usual
        return shares

    def _fit_line(self) -> Array | None:
        if not (self._encoder and self._counts):
            return None
        vectors = np.stack([self._encoder.skim(word) for word in self._counts])
        counts = np.array(list(self._counts.values()), np.float32)[:, None]
        shares = np.stack(list(self._in_place.values())) / counts - self._usual
        weighted = (vectors * np.sqrt(counts)).T
        gram = weighted @ vectors + PRIOR * np.eye(vectors.shape[1])
        return np.linalg.solve(gram, weighted @ shares).astype(np.float32)
