import hashlib
import uuid
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone

from routing.models.conversation import Conversation
from routing.support.short_lived import KEPT_SECONDS


class Erasure(models.Model):
    """A tombstone. It says that a caller, a conversation or an example is gone, to workers that still hold its text."""

    # Of the subject, which may have a person's name or words in it.
    digest = models.CharField(max_length=64, primary_key=True)
    # Nothing is kept of the subject from before this.
    until = models.DateTimeField()

    def __str__(self) -> str:
        return self.digest

    @staticmethod
    def digest_of(subject: str | uuid.UUID) -> str:
        return hashlib.sha256(str(subject).encode()).hexdigest()

    @classmethod
    def mark(cls, subjects: Iterable[str | uuid.UUID], until: datetime) -> None:
        rows = [cls(digest=digest, until=until) for digest in sorted(set(map(cls.digest_of, subjects)))]
        Erasure.objects.bulk_create(rows, update_conflicts=True, unique_fields=["digest"], update_fields=["until"])


@receiver(post_delete, sender=Conversation)
def _mark_conversation(instance: Conversation, **kwargs: Any) -> None:
    """However a conversation is removed, the unlogged text and files that workers hold of it go too."""
    now = timezone.now()
    if instance.updated > now - timedelta(seconds=KEPT_SECONDS):
        Erasure.mark([instance.pk], now)
