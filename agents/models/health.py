from django.db import models


class Health(models.Model):
    """The result of an agent's last background check."""

    agent = models.CharField(max_length=200, unique=True)
    status = models.CharField(max_length=16)
    trouble = models.TextField(blank=True)
    since = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name_plural = "health"

    def __str__(self) -> str:
        return f"{self.agent}: {self.status}"
