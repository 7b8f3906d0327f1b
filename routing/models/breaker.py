from django.db import models

from routing.models.states import BreakerStatus, choices

STATUSES = choices(BreakerStatus)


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


class BreakerChange(models.Model):
    created = models.DateTimeField(auto_now_add=True)
    agent = models.CharField(max_length=200, db_index=True)
    status = models.CharField(max_length=16, choices=STATUSES)
    reason = models.TextField()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.agent}: {self.get_status_display()}"
