"""Keeps the local model in step with the examples, without holding up the hub."""

import asyncio
import logging
from collections.abc import Sequence

from django.db import connection

from routing.classify.encoder import Encoder
from routing.classify.examples import Example
from routing.classify.local import Encode, LocalModel
from routing.models import Embedding

logger = logging.getLogger(__name__)

SLOW_TO_ENCODE = 1000


class Trainer:
    def __init__(self, encoder: Encoder | None) -> None:
        self.encoder = encoder
        self.model: LocalModel | None = None
        self._wanted: Sequence[Example] = ()
        self._trained: Sequence[Example] = ()
        self._task: asyncio.Task[None] | None = None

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
                self.model = await asyncio.to_thread(self._retrain, examples)
            except Exception:
                logger.exception("The router could not be retrained, and keeps the model it had")
            self._trained = examples

    def _retrain(self, examples: Sequence[Example]) -> LocalModel | None:
        try:
            return train(examples, self.encoder, keep=True)
        finally:
            connection.close()


def train(
    examples: Sequence[Example], encoder: Encoder | None, *, keep: bool = False, encode: Encode | None = None
) -> LocalModel | None:
    """A model from stored vectors, encoding only what is new. With `keep`, the store then matches `examples`."""
    if not examples:
        return None
    if not encoder:
        return LocalModel(examples, None)
    texts = {example.text for example in examples}
    vectors = Embedding.load(encoder.id, texts)
    if len(new := texts - vectors.keys()) >= SLOW_TO_ENCODE:
        logger.info("Encoding %d new examples", len(new))
    vectors |= {text: encoder.encode(text) for text in new}
    if keep:
        Embedding.replace(encoder.id, vectors)
    return LocalModel(examples, encode or encoder.encode, vectors.__getitem__)
