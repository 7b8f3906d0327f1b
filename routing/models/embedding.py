import hashlib
import logging
from collections.abc import Iterable, Mapping

import numpy as np
from django import db
from django.db import models, transaction
from numpy.typing import NDArray

Array = NDArray[np.float32]

logger = logging.getLogger(__name__)

_AT_ONCE = 500


class Embedding(models.Model):
    """An example's vector, kept so that retraining need not encode it again. It is only a cache."""

    encoder = models.CharField(max_length=64)
    text_hash = models.CharField(max_length=64)
    vector = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["encoder", "text_hash"], name="one_embedding_per_text")]

    def __str__(self) -> str:
        return self.text_hash

    @classmethod
    def load(cls, encoder: str, texts: Iterable[str]) -> dict[str, Array]:
        wanted = {_hash(text): text for text in texts}
        rows = cls.objects.filter(encoder=encoder).values_list("text_hash", "vector")
        return {wanted[key]: np.frombuffer(vector, "<f4") for key, vector in rows if key in wanted}

    @classmethod
    def forget(cls, texts: Iterable[str]) -> None:
        cls.objects.filter(text_hash__in=[_hash(text) for text in texts]).delete()

    @classmethod
    def replace(cls, encoder: str, vectors: Mapping[str, Array]) -> None:
        """Store this encoder's vectors of the texts. Those of any other text go, whichever encoder made them."""
        wanted = {_hash(text): vector for text, vector in vectors.items()}
        mine = cls.objects.filter(encoder=encoder)
        stored = set(mine.values_list("text_hash", flat=True))
        stale = list(set(cls.objects.values_list("text_hash", flat=True)) - wanted.keys())
        new = list(wanted.keys() - stored)
        try:
            # In short transactions, so that the journal never waits long.
            for at in range(0, max(len(stale), len(new)), _AT_ONCE):
                keys = new[at : at + _AT_ONCE]
                rows = [cls(encoder=encoder, text_hash=key, vector=wanted[key].astype("<f4").tobytes()) for key in keys]
                with transaction.atomic():
                    cls.objects.filter(text_hash__in=stale[at : at + _AT_ONCE]).delete()
                    Embedding.objects.bulk_create(rows, ignore_conflicts=True)
        except db.Error as error:
            logger.warning("Embeddings could not be stored: %s", error)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
