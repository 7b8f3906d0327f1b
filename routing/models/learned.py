"""What the router learns by itself: messages, with the router model's verdicts on them."""

from django.db import models

from agents.models import ConfigToken
from agents.support.text import excerpt
from routing.models.embedding import Embedding


class LearningRound(models.Model):
    """Verdicts that were weighed together. Those that were learned can be undone together."""

    created = models.DateTimeField(auto_now_add=True)
    busy_until = models.DateTimeField(help_text="No worker starts another round before this.")
    left_out = models.JSONField(default=dict, help_text="How many verdicts were not learned, by reason.")
    undone_by = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.created:%Y-%m-%d %H:%M:%S}"


class LearnedStatus(models.TextChoices):
    # For staff, with `HUB_LEARN=review`.
    HELD = "held"
    # For the next round.
    WAITING = "waiting"
    LIVE = "live"
    # By staff or a thumbs-down. The row stays, without its text, so that the same verdict is not learned again.
    DROPPED = "dropped"


class LearnedQuerySet(models.QuerySet["LearnedExample"]):
    def live(self) -> "LearnedQuerySet":
        return self.filter(status=LearnedStatus.LIVE)

    def delete(self) -> tuple[int, dict[str, int]]:
        """Their vectors go too, and running hubs retrain without them."""
        texts = list(self.live().values_list("text", flat=True))
        if not texts:
            return super().delete()
        with ConfigToken.change():
            Embedding.forget(texts)
            return super().delete()


class LearnedExample(models.Model):
    decision = models.UUIDField(primary_key=True)
    created = models.DateTimeField(db_index=True)
    owner = models.CharField(max_length=250, help_text="Whose message it was.")
    text = models.TextField()
    digest = models.CharField(max_length=32, help_text="The same for messages that differ only in case or punctuation.")
    agent = models.CharField(max_length=200)
    roster = models.CharField(max_length=16, help_text="A digest of the agents that the verdict was among.")
    status = models.CharField(max_length=8, choices=LearnedStatus, db_index=True)
    round = models.ForeignKey(LearningRound, models.SET_NULL, null=True, blank=True, related_name="examples")

    # What the local model had made of it. See `Forecast`.
    log_odds = models.FloatField(null=True)
    agreed = models.BooleanField(default=False)

    objects = LearnedQuerySet.as_manager()

    class Meta:
        ordering = ["created", "pk"]

    def __str__(self) -> str:
        return excerpt(self.text)
