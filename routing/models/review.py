"""What staff teach the router. A label or an edit is a draft until a lesson takes it live."""

from django.db import models

from agents.models import Watched
from agents.support.text import excerpt


class Lesson(Watched):
    """Drafts that went live together, and can be undone together."""

    created = models.DateTimeField(auto_now_add=True)
    author = models.CharField(max_length=200)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.author}, {self.created:%Y-%m-%d %H:%M}"


class Label(Watched):
    """Where one part of a message should have gone. It copies what it needs, so it outlives its decision."""

    decision = models.UUIDField(db_index=True)
    part = models.PositiveSmallIntegerField(default=0)
    text = models.TextField()
    owner = models.CharField(max_length=250, blank=True, db_default="", help_text="Whose message it was.")
    agent = models.CharField(max_length=200, blank=True, help_text="Empty: skipped.")
    trains = models.BooleanField(default=True, help_text="Off for a follow-up, which means nothing by itself.")
    author = models.CharField(max_length=200)
    created = models.DateTimeField(auto_now_add=True)
    lesson = models.ForeignKey(Lesson, models.SET_NULL, null=True, blank=True, related_name="+")

    # What the router had made of it.
    intent = models.CharField(max_length=200)
    confidence = models.FloatField()
    stage = models.CharField(max_length=16)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return excerpt(self.text)


class ExampleEdit(models.Model):
    """A change to an agent's examples. It is a difference, so it does not undo other changes made meanwhile."""

    agent = models.CharField(max_length=200)
    added = models.JSONField()
    removed = models.JSONField()
    author = models.CharField(max_length=200, blank=True, db_default="")
    model_written = models.BooleanField(db_default=False, default=False)
    lesson = models.ForeignKey(Lesson, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.agent}: {len(self.added)} example(s) added, {len(self.removed)} removed"

    def applied_to(self, examples: list[str], *, undo: bool = False) -> list[str]:
        added, removed = (self.removed, set(self.added)) if undo else (self.added, set(self.removed))
        return list(dict.fromkeys([*(text for text in examples if text not in removed), *added]))
