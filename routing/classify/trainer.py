"""Keeps the local model in step with the examples, without holding up the hub."""

import asyncio
import logging
from collections.abc import Sequence

import numpy as np

from routing.classify.encoder import Array, Encoder
from routing.classify.examples import Example
from routing.classify.local import LocalModel

logger = logging.getLogger(__name__)


class Trainer:
    def __init__(self, encoder: Encoder | None) -> None:
        self.encoder = encoder
        self.model: LocalModel | None = None
        self._wanted: Sequence[Example] = ()
        self._trained: Sequence[Example] = ()
        self._task: asyncio.Task[None] | None = None
        self._vectors: dict[str, Array] = {}

    def follow(self, examples: Sequence[Example]) -> None:
        """Retrain in the background if the examples changed. The old model serves until the new one is done."""
        self._wanted = examples
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._catch_up())

    async def settled(self) -> None:
        if self._task:
            await asyncio.shield(self._task)

    async def _catch_up(self) -> None:
        while (examples := self._wanted) != self._trained:
            try:
                self.model = await asyncio.to_thread(self.train, examples)
            except Exception:
                logger.exception("The router could not be retrained, and keeps the model it had")
            self._trained = examples

    def train(self, examples: Sequence[Example]) -> LocalModel | None:
        if not examples:
            return None
        if not self.encoder:
            return LocalModel(examples, None, None)
        known, texts = self._vectors, [example.text for example in examples]
        self._vectors = {text: known[text] if text in known else self.encoder.encode(text) for text in texts}
        return LocalModel(examples, self.encoder, np.stack([self._vectors[text] for text in texts]))
