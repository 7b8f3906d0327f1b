"""The first stage's vectors: the encoder's quick reading of a text, corrected towards its full one."""

from collections.abc import Sequence

import numpy as np

from routing.classify.encoder import Array, Encoder, unit

# How strongly the correction is held to none.
PRIOR = 0.3


class Skimmer:
    def __init__(self, encoder: Encoder, texts: Sequence[str], encoded: Array) -> None:
        """The correction is linear, and fitted on the examples, whose full vectors are known already."""
        self._encoder = encoder
        skimmed = np.stack([encoder.skim(text) for text in texts])
        prior = np.float32(PRIOR)
        gram = skimmed.T @ skimmed + prior * np.eye(skimmed.shape[1], dtype=np.float32)
        # Some models' token vectors are narrower than their output.
        unchanged = np.eye(skimmed.shape[1], encoded.shape[1], dtype=np.float32)
        self._correction = np.linalg.solve(gram, skimmed.T @ encoded + prior * unchanged).astype(np.float32)
        # One for each of `texts`.
        self.vectors = np.stack([unit(each) for each in skimmed @ self._correction])

    def skim(self, text: str) -> Array:
        return unit(self._encoder.skim(text) @ self._correction)
