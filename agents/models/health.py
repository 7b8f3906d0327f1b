from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone

from agents.models.registry import AgentConfig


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


class CallTrouble(models.Model):
    """Why an agent's recent calls have all failed. The row is deleted when one succeeds."""

    agent = models.CharField(max_length=200, unique=True)
    summary = models.TextField()
    # The error's message. It may quote the request that led to it, so it is as private as that caller's text.
    detail = models.TextField(blank=True)
    owner = models.CharField(max_length=250, blank=True)
    permanent = models.BooleanField(default=False, help_text="Whether it lasts until an operator does something.")
    forgotten = models.BooleanField(
        default=False, db_default=False, help_text="Whether it has been reset, and not called since."
    )
    created = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.agent}: {self.summary}"

    @classmethod
    def of_trial(cls, agent: str, cause: str, *, permanent: bool) -> "CallTrouble":
        return cls(agent=agent, summary=f"the hub's own test message failed: {cause}", permanent=permanent)

    def store(self) -> None:
        names = ("summary", "detail", "owner", "permanent", "forgotten", "created")
        fields = {name: getattr(self, name) for name in names}
        CallTrouble.objects.update_or_create(agent=self.agent, defaults=fields)

    def cause(self, *, with_text: bool) -> str:
        if with_text and self.detail:
            return f"{self.summary}: {self.detail}"
        return self.summary


@receiver(post_delete, sender=AgentConfig)
def _forget_on_removal(instance: AgentConfig, **kwargs: Any) -> None:
    """A new agent of the same name must not start out unhealthy."""
    for model in (Health, CallTrouble):
        model.objects.filter(agent=instance.name).delete()
