"""Webhooks, and the outbox of what is to be sent to them."""

from enum import StrEnum

from django.db import models
from django.utils import timezone

from agents.models import Watched
from routing.support.ids import new_id


class AlertType(StrEnum):
    AGENT_DOWN = "agent.down"
    AGENT_UP = "agent.up"
    APPROVAL_WAITING = "approval.waiting"
    APPROVAL_DECIDED = "approval.decided"
    BUDGET_WARNING = "budget.warning"
    BUDGET_SPENT = "budget.spent"
    CANDIDATE_STOPPED = "candidate.stopped"
    TEST = "webhook.test"


class Webhook(Watched):
    name = models.CharField(max_length=64, unique=True)
    url = models.CharField(
        "URL", max_length=500, help_text="An address, or the variable that holds a secret one: ${HUB_SECRET_NAME}"
    )
    format = models.CharField(max_length=8, choices=[("json", "JSON"), ("slack", "Slack")], default="json")
    secret = models.CharField(
        max_length=200, blank=True, help_text="The variable that holds the key to sign with: ${HUB_SECRET_NAME}"
    )
    events = models.JSONField(null=True, blank=True)  # None: all, those added later too
    # The `url` that it had when it answered 410.
    gone_url = models.CharField(max_length=500, blank=True, editable=False, db_default="", default="")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_gone(self) -> bool:
        return self.gone_url == self.url

    def takes(self, event: AlertType) -> bool:
        return self.events is None or event in self.events


class Alert(models.Model):
    """Something that happened. It holds names and amounts, and never a message or a tool's arguments."""

    created = models.DateTimeField(default=timezone.now, db_index=True)
    type = models.CharField(max_length=32)
    # Alerts about one subject reach a webhook in order.
    subject = models.CharField(max_length=250)
    # Set for what must be said only once.
    once = models.CharField(max_length=250, null=True, unique=True)  # noqa: DJ001
    owner = models.CharField(max_length=250, blank=True, help_text="The id of the caller whom it names.")
    data = models.JSONField()
    path = models.CharField(max_length=1000, help_text="Of the page to link to.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.type


class Delivery(models.Model):
    class Status(models.TextChoices):
        WAITING = "waiting"
        DELIVERED = "delivered"
        FAILED = "failed", "Given up"

    # The receiver gets this with every try.
    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    alert = models.ForeignKey(Alert, models.CASCADE, related_name="deliveries")
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    status = models.CharField(max_length=16, choices=Status, default=Status.WAITING)
    tries = models.PositiveIntegerField(default=0)
    last_try = models.DateTimeField(null=True)
    result = models.TextField("last result", blank=True)
    # While a try is under way: when it is taken to have died with its process.
    next_try = models.DateTimeField(null=True, default=timezone.now)

    class Meta:
        ordering = ["-alert_id"]
        default_permissions = ["view"]
        verbose_name_plural = "deliveries"
        indexes = [models.Index(fields=["next_try"], condition=models.Q(status="waiting"), name="waiting_deliveries")]

    def __str__(self) -> str:
        return f"{self.alert} to {self.webhook}"


class Outage(models.Model):
    """What webhooks were last told of an agent."""

    agent = models.CharField(max_length=200, unique=True)
    is_announced = models.BooleanField(default=False, help_text="Whether the last word was that it is down.")
    began = models.DateTimeField(default=timezone.now)
    # None while it is down.
    ended = models.DateTimeField(null=True)
    # How many were announced without a long rest in between.
    in_a_row = models.PositiveIntegerField(default=0)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.agent
