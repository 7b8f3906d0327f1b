"""These tables hold how an agent's two versions have done, and which candidates the hub has stopped."""

from django.db import models

from agents.models import AgentConfig, Watched
from routing.models.decision import Decision


class Observation(models.Model):
    """This is one attempt by either version, made while the candidate had a share. It holds no text."""

    decision = models.ForeignKey(Decision, models.CASCADE, related_name="+")
    agent = models.CharField(max_length=200)
    version = models.CharField(max_length=16, help_text="The candidate's, for an attempt by either.")
    is_candidate = models.BooleanField()
    is_fallback = models.BooleanField(help_text="Whether the current version took over from the candidate.")
    lot = models.UUIDField(help_text="The same for all of a conversation.")
    failed = models.BooleanField()
    replied = models.BooleanField(help_text="Whether the user got its reply, so that a thumb is about it.")
    handed_over = models.BooleanField()
    asked = models.BooleanField(help_text="Whether it left a call waiting for a person.")
    ms = models.FloatField()
    cost = models.FloatField(null=True, help_text="Empty: it has no price.")

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["agent", "version", "id"], name="observations")]

    def __str__(self) -> str:
        return f"{self.agent} in {self.decision_id}"


class CandidateStop(Watched):
    """This keeps a candidate from users. It is not configuration, so `apply` and `rollback` do not lift it."""

    agent = models.ForeignKey(AgentConfig, models.CASCADE, related_name="+")
    candidate = models.CharField(max_length=16, help_text="A digest of what the candidate changes.")
    stopped = models.DateTimeField()
    reason = models.TextField()
    is_in_force = models.BooleanField(default=True)
    resumed = models.DateTimeField(null=True, help_text="When it was last lifted. Nothing earlier is compared.")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["agent", "candidate"], name="one_stop_for_a_candidate")]

    def __str__(self) -> str:
        return f"The candidate of {self.agent}"
