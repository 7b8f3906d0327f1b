"""What was spent: by account and day for budgets, and by who and on what for people to read."""

from datetime import date

from django.db import models

from routing.models.inserts import insert


class Spend(models.Model):
    """What a key, a login or a group has spent in a day."""

    account = models.CharField(max_length=32)
    day = models.DateField()
    cost = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", "account"], name="one_spend_per_day")]

    def __str__(self) -> str:
        return f"{self.account} on {self.day}"

    @classmethod
    def since(cls, account: str, first_day: date) -> float:
        days = cls.objects.filter(account=account, day__gte=first_day)
        return days.aggregate(sum=models.Sum("cost"))["sum"] or 0

    @classmethod
    def add(cls, account: str, day: date, cost: float) -> None:
        row = cls(account=account, day=day, cost=cost)
        insert([row], on_conflict="(day, account) do update set cost = routing_spend.cost + excluded.cost")


class Charge(models.Model):
    """A line of the ledger: what one request used of one agent. Old lines are merged by the hour, never pruned."""

    created = models.DateTimeField(db_index=True)
    merged = models.BooleanField(default=False)
    owner = models.CharField(max_length=250, help_text="The caller's id.")
    # Names, as they were then. Each is empty where there was none.
    key = models.CharField(max_length=200, blank=True)
    user = models.CharField(max_length=200, blank=True)
    groups = models.JSONField(default=list)
    agent = models.CharField(max_length=200)

    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField(default=0)
    # The part of `input_tokens` that was read from a cache, and what caching saved, if that was worked out.
    cached_tokens = models.PositiveBigIntegerField(default=0, db_default=0)
    cache_saving = models.FloatField(null=True)
    # The requests in which this agent had no price. A request may have several such agents, and is one of the
    # caller's only on the line of the first.
    unpriced_requests = models.PositiveIntegerField(default=0)
    callers_unpriced_requests = models.PositiveIntegerField(default=0)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["created"], condition=models.Q(merged=False), name="unmerged_charges")]

    def __str__(self) -> str:
        return f"{self.agent} at {self.created}"


class UnpricedModel(models.Model):
    """An `llm` agent with no price, and the model that last answered for it without reporting a cost."""

    agent = models.CharField(max_length=200, primary_key=True)
    # A digest of the provider's address and the model's name.
    model = models.CharField(max_length=64)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.agent
