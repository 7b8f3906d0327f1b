"""The state of the demo shop and house. Agents reach it only through tools."""

from decimal import Decimal

from django.db import models


class Order(models.Model):
    class Status(models.TextChoices):
        IN_TRANSIT = "in transit"
        DELIVERED = "delivered"

    id = models.CharField(primary_key=True, max_length=20)
    item = models.CharField(max_length=100)
    paid = models.DecimalField(max_digits=10, decimal_places=2)
    status = models.CharField(max_length=20, choices=Status)
    email = models.EmailField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.id

    @property
    def refunded(self) -> Decimal:
        # Added here because SQLite would add them as floats.
        return sum((refund.amount for refund in self.refunds.all()), Decimal("0.00"))

    @property
    def refundable(self) -> Decimal:
        return self.paid - self.refunded


class Refund(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="refunds")
    amount = models.DecimalField(max_digits=10, decimal_places=2)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(amount__gt=0), name="refund_is_positive")]

    def __str__(self) -> str:
        return f"{self.amount} on {self.order_id}"


class Email(models.Model):
    """A message in the outbox, which is as far as it goes."""

    to = models.EmailField()
    subject = models.CharField(max_length=200)
    body = models.TextField()
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "outbox"

    def __str__(self) -> str:
        return self.subject


class Device(models.Model):
    name = models.CharField(max_length=40, unique=True)
    on = models.BooleanField(default=False)
    brightness = models.PositiveSmallIntegerField(null=True, blank=True, help_text="In percent. A switch has none.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


class Thermostat(models.Model):
    celsius = models.FloatField()

    class Meta:
        verbose_name_plural = "thermostat"

    def __str__(self) -> str:
        return f"{self.celsius:g} °C"


class Timer(models.Model):
    label = models.CharField(max_length=40, unique=True)
    seconds = models.PositiveIntegerField()
    ends = models.DateTimeField()

    class Meta:
        ordering = ["ends"]

    def __str__(self) -> str:
        return self.label
