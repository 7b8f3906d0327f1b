"""The sentence encoder is a small ONNX model that runs on one CPU thread."""

import hashlib
import logging
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agents.support.text import excerpt
from routing.classify.encoders import files, token_table
from routing.classify.words import words

Array = NDArray[np.float32]

MAX_TOKENS = 128
UNKNOWN_TOKENS = ("[UNK]", "<unk>")
# The encoder cannot read a text that has this share of its letters outside the vocabulary.
UNREADABLE = 1 / 3
# A vocabulary of this size is shared between languages, and cuts up even the words that its model knows well.
MULTILINGUAL_VOCABULARY = 100_000
# An English vocabulary has each of these whole, and another language's cuts them up.
_ENGLISH_WORDS = ("because", "yesterday", "kitchen", "answered", "should")
# How strongly the skimmer's correction is held to none.
SKIM_PRIOR = 0.3
# Raise this when `encode` changes, so that stored vectors are made again.
VERSION = b"2"

logger = logging.getLogger(__name__)


class EncoderError(Exception):
    pass


class Encoder:
    def __init__(self, name: str) -> None:
        """Load a folder, `multilingual` or a Hugging Face repository. The last two are downloaded once."""
        # Imported here because they take a second, which most commands should not pay.
        import onnxruntime
        import tokenizers

        self.name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            model, tokenizer = files.find(name)
            with ThreadPoolExecutor() as pool:  # side by side, since the hub's start waits for all three
                digest = pool.submit(_digest, model)
                compiled = pool.submit(lambda: tokenizers.Tokenizer.from_file(str(tokenizer)).compile())
                self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
            self._tokenizer = compiled.result()
            self.id = digest.result()
            self.vocabulary_size: int = self._tokenizer.get_vocab_size()
            self.token_table = token_table.load(model, self.id, self.vocabulary_size)
        except Exception as error:  # these libraries share no base class
            raise EncoderError(f"The encoder {name} could not be loaded: {excerpt(str(error), 200)}") from error
        self._truncation = tokenizers.Truncation(max_length=MAX_TOKENS)
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.unknown_ids = {self._tokenizer.token_to_id(token) for token in UNKNOWN_TOKENS}
        # Those that the tokenizer puts around every text.
        self.marker_ids = set(self.token_ids("")) - self.unknown_ids
        # A vocabulary lists its words from the most frequent down, so a token's place says how rare it is.
        commonest = max(self.token_ids("the"))
        self._rarity = np.log(np.maximum(np.arange(self.vocabulary_size, dtype=np.float32) - commonest + 6, 2))
        self.is_multilingual = self.vocabulary_size >= MULTILINGUAL_VOCABULARY
        self.is_english_only = not self.is_multilingual and all(map(self._is_one_token, _ENGLISH_WORDS))

    def encode(self, text: str) -> Array:
        """Return a unit vector, or zeros for a text that the encoder cannot read, which leaves it to the n-grams."""
        if ids := self.legible_ids(text):
            return unit(self._embed(ids))
        if words(text):
            return np.zeros(self._width, np.float32)
        # Emoji have no n-grams either, so use a hash as the vector: it matches only the same text.
        digest = hashlib.shake_128(text.strip().encode(errors="replace")).digest(self._width)
        return unit(np.frombuffer(digest, np.int8).astype(np.float32))

    def skim(self, text: str) -> Array:
        """Add up the tokens' own vectors, weighted by rarity. This is a rough `encode` in a hundredth of the time."""
        assert self.token_table is not None
        ids = [each for each in self.legible_ids(text) if each not in self.marker_ids]
        if not ids:
            return np.zeros(self.token_table.shape[1], np.float32)
        rows = np.array(ids)
        return unit(self._rarity[rows] @ self.token_table[rows])

    def legible_ids(self, text: str) -> list[int]:
        """Return the text's tokens that are in the vocabulary, or none if too much of it is not.

        Whatever is outside the vocabulary becomes the same token, which would make all such texts look alike.
        """
        ids = self.token_ids(text)
        known = [each for each in ids if each not in self.unknown_ids]
        if len(known) == len(ids):
            return ids
        text_words = words(text)[:MAX_TOKENS]
        return known if text_words and self._unknown_share(text_words) < UNREADABLE else []

    def token_ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids)

    @cached_property
    def _width(self) -> int:
        return len(self._embed(self.token_ids("the")))

    def _is_one_token(self, word: str) -> bool:
        tokens = [each for each in self.token_ids(word) if each not in self.marker_ids]
        return len(tokens) == 1 and tokens[0] not in self.unknown_ids

    def _unknown_share(self, text_words: list[str]) -> float:
        unknown = {word for word in set(text_words) if self.unknown_ids.intersection(self.token_ids(word))}
        unknown_letters = sum(len(word) for word in text_words if word in unknown)
        all_letters = sum(len(word) for word in text_words)
        return unknown_letters / all_letters

    def _embed(self, tokens: list[int]) -> Array:
        """Run the model on one text. A quantized model scales by the batch, so batching would change the vectors."""
        ids = np.array([tokens], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: Array = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0].mean(axis=0)
        return vector


class Skimmer:
    """This makes the first stage's vectors: the encoder's quick reading, corrected towards its full one."""

    def __init__(self, encoder: Encoder, texts: Sequence[str], encoded: Array) -> None:
        """Fit a linear correction on the examples, whose full vectors are known already."""
        self._encoder = encoder
        skimmed = np.stack([encoder.skim(text) for text in texts])
        prior = np.float32(SKIM_PRIOR)
        gram = skimmed.T @ skimmed + prior * np.eye(skimmed.shape[1], dtype=np.float32)
        # Some models' token vectors are narrower than their output.
        unchanged = np.eye(skimmed.shape[1], encoded.shape[1], dtype=np.float32)
        self._correction = np.linalg.solve(gram, skimmed.T @ encoded + prior * unchanged).astype(np.float32)
        # One for each of `texts`.
        self.vectors = np.stack([unit(each) for each in skimmed @ self._correction])

    def skim(self, text: str) -> Array:
        return unit(self._encoder.skim(text) @ self._correction)


def unit(vector: Array) -> Array:
    """Scale the vector to a length of 1. Zeros stay zeros."""
    return vector / (math.sqrt(vector @ vector) or 1)


def load(name: str) -> tuple[Encoder | None, str]:
    """Return the encoder, or None and a warning for the operator. Routing works without one, on n-grams alone."""
    if name.lower() == "none":
        return None, ""
    try:
        return Encoder(name), ""
    except EncoderError as error:
        warning = f"Routing runs on n-grams only, which is less accurate. {error}"
        logger.warning(warning)
        return None, warning


def _digest(model: Path) -> str:
    """Make an id from the file's content and not its name, since stored vectors are valid only for these weights."""
    with model.open("rb") as weights:
        return hashlib.file_digest(weights, lambda: hashlib.sha256(VERSION)).hexdigest()
