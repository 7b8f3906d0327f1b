"""How alike texts are, by the encoder where there is one and else by n-grams."""

from collections.abc import Mapping, Sequence

import numpy as np

from routing.classify.encoder import Array
from routing.classify.lexical import Lexicon

# By text. None without an encoder.
Vectors = Mapping[str, Array] | None


def similarities(texts: Sequence[str], others: Sequence[str], vectors: Vectors) -> Array:
    """The cosine of each of `texts` with each of `others`. Neither may be empty."""
    if vectors is None:
        lexicon = Lexicon(others)
        return np.stack([lexicon.similarities(text) for text in texts])
    cosines: Array = np.stack([vectors[text] for text in texts]) @ np.stack([vectors[text] for text in others]).T
    return cosines
