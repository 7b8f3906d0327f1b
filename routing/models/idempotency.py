from django.db import models
from django.utils import timezone


class IdempotencyRecord(models.Model):
    """A request that came with an `Idempotency-Key`. Neither the key nor the request is stored, only their digests."""

    # Of the caller and the key.
    id = models.CharField(max_length=64, primary_key=True)
    request_digest = models.CharField(max_length=64)
    owner = models.CharField(max_length=250, blank=True)
    created = models.DateTimeField(default=timezone.now, db_index=True)
    ended = models.BooleanField(default=False)
    # The reply's `status`, `headers` and `body`. Null if it may not be kept, or never came.
    reply = models.JSONField(null=True)

    def __str__(self) -> str:
        return self.id
