"""What the hub keeps of people's own accounts at MCP servers."""

from django.conf import settings
from django.db import models
from django.utils import timezone


class AccountRecord(models.Model):
    """One encrypted value of a person's at a server, such as their tokens. It goes when either of them does."""

    # The key of a person's tokens. Whoever has a record under it has connected.
    TOKENS = "tokens"

    server = models.ForeignKey("agents.McpServer", models.CASCADE, related_name="account_records")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    key = models.CharField(max_length=128)
    sealed = models.TextField()
    created = models.DateTimeField(default=timezone.now)
    expires = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["server", "user", "key"], name="one_account_record_per_key")]

    def __str__(self) -> str:
        return self.key
