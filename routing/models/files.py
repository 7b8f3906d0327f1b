from django.db import models
from django.utils import timezone


class StoredFile(models.Model):
    """A file of a message, a reply or a tool. Remove it through `routing.files.stored`, which takes the bytes too."""

    id = models.UUIDField(primary_key=True)
    created = models.DateTimeField(default=timezone.now, db_index=True)
    owner = models.CharField(max_length=250)
    # The id that its caller knows the conversation by. Empty for a tool that was called directly.
    conversation = models.CharField(max_length=200, blank=True)
    name = models.CharField(max_length=200)
    media_type = models.CharField(max_length=201)
    size = models.PositiveIntegerField()

    class Meta:
        indexes = [models.Index(fields=["owner", "conversation"], name="file_owner")]
        default_permissions = ()

    def __str__(self) -> str:
        return self.name

    @property
    def path(self) -> str:
        """Return the file's path in the storage. No part of it comes from a caller."""
        return f"{str(self.id)[:2]}/{self.id}"
