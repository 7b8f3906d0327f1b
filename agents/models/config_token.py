"""One row that changes with every change of configuration. Running hubs watch it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import models, transaction

Row = TypeVar("Row", bound=models.Model)


class ConfigToken(models.Model):
    # Random rather than counted, so that a restored backup cannot be mistaken for the present.
    token = models.UUIDField()

    def __str__(self) -> str:
        return str(self.token)

    @classmethod
    def current(cls) -> uuid.UUID | None:
        return cls.objects.values_list("token", flat=True).first()

    @classmethod
    @contextmanager
    def change(cls) -> Iterator[None]:
        """A transaction that writes a new token. Writing it first also makes concurrent changes wait their turn."""
        with transaction.atomic():
            cls(pk=1, token=uuid.uuid4()).save()
            yield


class WatchedQuerySet(models.QuerySet[Row]):
    """Bulk operations skip the model's `save` and `delete`, so they must change the token themselves."""

    def update(self, **kwargs: Any) -> int:
        with ConfigToken.change():
            return super().update(**kwargs)

    def delete(self) -> tuple[int, dict[str, int]]:
        with ConfigToken.change():
            return super().delete()

    def bulk_create(self, *args: Any, **kwargs: Any) -> list[Row]:
        with ConfigToken.change():
            return super().bulk_create(*args, **kwargs)


class Watched(models.Model):
    """A row that running hubs keep in memory."""

    objects = WatchedQuerySet.as_manager()

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        with ConfigToken.change():
            super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        with ConfigToken.change():
            return super().delete(*args, **kwargs)
