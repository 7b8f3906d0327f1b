from django.core.exceptions import ValidationError
from django.db import models

from agents.base import Caller
from agents.models import Revisioned
from agents.spec import check_name
from routing.access import Access, default_rate, digest, new_secret
from routing.rates import Rate


class Key(Revisioned):
    """An API key. Only its hash is stored."""

    name = models.CharField(max_length=64, unique=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField("begins with", max_length=12, editable=False)
    rate = models.CharField(max_length=32, blank=True, help_text="Such as 60/minute. Empty: HUB_RATE_LIMIT.")
    created = models.DateTimeField(auto_now_add=True)
    revoked = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def issue(self) -> str:
        """Give this key a new secret, and return it. It can never be read again."""
        secret = new_secret()
        self.digest, self.hint, self.revoked = digest(secret), secret[:10], None
        self.save()
        return secret

    def clean(self) -> None:
        for field, check in (("name", check_name), ("rate", Rate.parse)):
            try:
                if value := getattr(self, field):
                    check(value)
            except ValueError as error:
                raise ValidationError({field: str(error)}) from None

    def access(self) -> Access:
        return Access(Caller(self.name, kind="key", pk=self.pk), Rate.parse(self.rate) if self.rate else default_rate())
