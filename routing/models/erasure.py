from django.db import models


class Erasure(models.Model):
    """Says that a caller was erased, for the sake of their requests that were still in flight."""

    # Of the caller's id, which may have their name in it.
    digest = models.CharField(max_length=64, primary_key=True)
    # Nothing is stored of a request that began before this.
    until = models.DateTimeField()

    def __str__(self) -> str:
        return self.digest
