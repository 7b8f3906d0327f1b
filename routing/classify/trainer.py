"""The trainer keeps the local model in step with the examples, without holding up the hub."""

import asyncio
import logging
import time
from collections.abc import Iterable, Sequence

from django.db import connection

from routing.classify.encoder import Encoder
from routing.classify.examples import Example, Source
from routing.classify.local import LocalModel, fit
from routing.classify.similarity import Vectors
from routing.models import Embedding

logger = logging.getLogger(__name__)

SLOW_TO_ENCODE = 1000
FIRST_RETRY_SECONDS = 1
MAX_RETRY_SECONDS = 300
# Learning rests this many times as long as it has worked, which bounds its share of the CPU.
REST = 4


class Trainer:
    def __init__(self) -> None:
        self.encoder: Encoder | None = None
        self.model: LocalModel | None = None
        # Why the last retraining failed, for staff. Empty while the model is up to date.
        self.trouble = ""
        self._wanted: Sequence[Example] = ()
        self._trained: Sequence[Example] = ()
        self._task: asyncio.Task[None] | None = None
        self._failures = 0
        self._retry_at = 0.0
        self._rested_at = 0.0
        self._roster = ""
        self._must_hurry = False

    def follow(self, examples: Sequence[Example], roster: str) -> None:
        """Retrain in the background if the examples changed. The old model serves until the new one is done."""
        if roster != self._roster:  # what was learned may now shadow an agent
            self._roster = roster
            self._must_hurry = True
        self._wanted = examples
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._catch_up())

    def resume_if_due(self) -> None:
        """Take up retraining again after a failure or a rest."""
        if self._wanted is not self._trained and time.monotonic() >= self._retry_at:
            self.follow(self._wanted, self._roster)

    def is_trained_on(self, examples: Sequence[Example]) -> bool:
        return self._trained is examples

    async def settled(self) -> None:
        if self._task:
            await asyncio.shield(self._task)

    async def _catch_up(self) -> None:
        while self._wanted != self._trained:
            examples = self._wanted
            started = time.monotonic()
            is_urgent = self._must_hurry or _written(examples) != _written(self._trained)
            if started < self._rested_at and not is_urgent:
                return
            self._must_hurry = False
            try:
                self.model = await asyncio.to_thread(self._retrain, examples)
            except Exception as error:
                self._note_failure(error)
                if examples is self._wanted:
                    return
            else:
                self._trained = examples
                self._rested_at = time.monotonic() + REST * (time.monotonic() - started)
        self._trained = self._wanted
        self.trouble = ""
        self._failures = 0

    def _note_failure(self, error: Exception) -> None:
        wait = min(FIRST_RETRY_SECONDS * 2 ** min(self._failures, 20), MAX_RETRY_SECONDS)
        self._failures += 1
        self._retry_at = time.monotonic() + wait
        self.trouble = (
            f"The router could not be retrained ({type(error).__name__}), so the latest changes to examples are not "
            "live. The hub keeps trying, and its log has the details."
        )
        logger.exception("The router could not be retrained. It keeps the model it had, and tries again in %g s", wait)

    def _retrain(self, examples: Sequence[Example]) -> LocalModel | None:
        try:
            return train(examples, self.encoder, keep=True)
        finally:
            connection.close()


def _written(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if example.source is not Source.LEARNED]


def train(examples: Sequence[Example], encoder: Encoder | None, *, keep: bool = False) -> LocalModel | None:
    """Fit a model from stored vectors, encoding only what is new. With `keep`, the store then matches `examples`."""
    if not examples:
        if keep and encoder:
            Embedding.replace(encoder.id, {})
        return None
    vectors = vectors_of((example.text for example in examples), encoder)
    if keep and encoder and vectors:
        Embedding.replace(encoder.id, vectors)
    return fit(examples, encoder, vectors)


def vectors_of(texts: Iterable[str], encoder: Encoder | None) -> Vectors:
    if not encoder:
        return None
    wanted = set(texts)
    vectors = Embedding.load(encoder.id, wanted)
    new = wanted - vectors.keys()
    if len(new) >= SLOW_TO_ENCODE:
        logger.info("Encoding %d new examples", len(new))
    return vectors | {text: encoder.encode(text) for text in new}
