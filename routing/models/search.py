"""What decisions are found by, beside their own columns."""

from django.db import models

from routing.models.decision import Decision


class DecisionWords(models.Model):
    """The words of a logged message and its reply. Each database has its own kind of index on them."""

    decision = models.OneToOneField(Decision, models.CASCADE, related_name="words")
    text = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.decision_id)


class LaterPart(models.Model):
    """This is a part that its decision's own columns do not describe: a later one, or one that was handed over."""

    decision = models.ForeignKey(Decision, models.CASCADE, related_name="later_parts")
    intent = models.CharField(max_length=200)
    agent = models.CharField(max_length=200)
    stage = models.CharField(max_length=16)
    outcome = models.CharField(max_length=20)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.intent} in {self.decision_id}"
