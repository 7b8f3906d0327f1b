from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from django.db import models, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver

from agents.models import AgentConfig, CallTrouble
from routing.breaker import rules
from routing.breaker.rules import BreakerState, BreakerStatus

STATUSES = [(status.value, status.replace("_", " ")) for status in BreakerStatus]


class Breaker(models.Model):
    """The stored `BreakerState` of one agent's breaker. An agent with no row is closed."""

    agent = models.CharField(max_length=200, unique=True)
    status = models.CharField(max_length=16, choices=STATUSES, default=BreakerStatus.CLOSED.value)
    generation = models.PositiveBigIntegerField(default=0)
    trips = models.PositiveIntegerField(default=0)
    until = models.FloatField(default=0)
    reason = models.TextField(blank=True)

    class Meta:
        ordering = ["agent"]

    def __str__(self) -> str:
        return self.agent

    def state(self) -> BreakerState:
        return BreakerState(BreakerStatus(self.status), self.generation, self.trips, self.until, self.reason)

    @classmethod
    def states(cls) -> dict[str, BreakerState]:
        return {row.agent: row.state() for row in cls.objects.all()}

    @classmethod
    def swap(cls, agent: str, proposed: BreakerState) -> tuple[bool, BreakerState]:
        """Store `proposed` if it follows the stored generation. Returns whether it did, and what is stored."""
        stored = cls.change(agent, lambda state: proposed if proposed.generation == state.generation + 1 else state)
        return stored is proposed, stored

    @classmethod
    def force_open(cls, agent: str, by: str) -> BreakerState:
        return cls.change(agent, lambda state: rules.force_open(state, f"forced open by {by}"))

    @classmethod
    def reset(cls, agent: str, by: str) -> BreakerState:
        CallTrouble.objects.filter(agent=agent).delete()
        return cls.change(agent, lambda state: rules.close(state, f"reset by {by}"))

    @classmethod
    def change(cls, agent: str, rule: Callable[[BreakerState], BreakerState]) -> BreakerState:
        with transaction.atomic():
            row, _ = cls.objects.select_for_update().get_or_create(agent=agent)
            state = rule(row.state())
            if state.generation != row.generation:
                cls.objects.filter(pk=row.pk).update(**asdict(state))
                BreakerChange.objects.create(agent=agent, status=state.status, reason=state.reason)
            return state


class BreakerChange(models.Model):
    created = models.DateTimeField(auto_now_add=True)
    agent = models.CharField(max_length=200, db_index=True)
    status = models.CharField(max_length=16, choices=STATUSES)
    reason = models.TextField()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.agent}: {self.get_status_display()}"


@receiver(post_delete, sender=AgentConfig)
def _close_on_removal(instance: AgentConfig, **kwargs: Any) -> None:
    """A new agent of the same name must not start out open."""
    if Breaker.objects.filter(agent=instance.name).exists():
        Breaker.change(instance.name, lambda state: rules.close(state, "the agent was removed"))
