from django.db import models


class Rollup(models.Model):
    """The counts of one minute, hour or day of the log, so that figures cost the same however long it is."""

    seconds = models.PositiveIntegerField()
    start = models.BigIntegerField(help_text="Seconds since 1970.")
    counts = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["seconds", "start"], name="one_rollup_per_bucket")]

    def __str__(self) -> str:
        return f"{self.seconds} s from {self.start}"
