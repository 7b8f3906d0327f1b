from django.db import models
from django.utils import timezone


class ConfigRevision(models.Model):
    """The configuration after one change. `agents.models.ConfigToken` is only the token that running hubs watch."""

    at = models.DateTimeField("when", default=timezone.now)
    by = models.CharField("who", max_length=200)
    summary = models.TextField()
    digest = models.CharField(max_length=64, db_index=True)
    diff = models.TextField()
    # The old name of each thing that it renamed, by section and new name. The content cannot show that.
    renamed = models.JSONField(default=dict)
    # Which agent or group each name stood for: see `routing.config.revisions`. Empty once the content is dropped.
    identities = models.JSONField(default=dict)
    # What `export` printed, as compressed JSON. None once it has been dropped to save space.
    content = models.BinaryField(null=True)

    class Meta:
        ordering = ["-id"]
        verbose_name = "revision"
        default_permissions = ["view"]

    def __str__(self) -> str:
        return f"Revision {self.pk}"
