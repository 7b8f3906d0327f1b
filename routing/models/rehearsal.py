"""A rehearsal answers an agent's logged messages again. Each of its cases goes when that one's decision does."""

from enum import StrEnum
from typing import Any

from django.db import models
from django.utils import timezone

from routing.models.decision import Decision
from routing.models.records import UsageRecord
from routing.models.redaction import RecordsField, Safe, StoredRecord
from routing.models.states import choices


class RehearsalStatus(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    STOPPED = "stopped"  # by a person
    CAPPED = "capped"  # its cost reached its cap
    OVER_BUDGET = "over_budget"  # of whoever ran it
    UNPRICED = "unpriced"  # they have a budget, which cannot count this model
    INTERRUPTED = "interrupted"  # the process that ran it stopped or died


class Ending(StrEnum):
    """How a case that was replayed ended."""

    ANSWERED = "answered"
    REFUSED = "refused"  # by the model
    HANDED_OVER = "handed_over"
    NO_RESULT = "no_result"  # the record has the call, but the turn ended there, as when it waited for a person
    NEW_ACTION = "new_action"  # these two are calls that the record lacks
    NEW_READ = "new_read"
    FAILED = "failed"


class Obstacle(StrEnum):
    """Why a case cannot be replayed."""

    UNLOGGED = "unlogged"
    NO_TRANSCRIPT = "no_transcript"
    NOT_ASKED = "not_asked"
    INCOMPLETE = "incomplete"
    PRIVATE = "private"


class ChangeKind(StrEnum):
    NEW = "new"
    DROPPED = "dropped"
    OTHER_ARGUMENTS = "other_arguments"
    NOT_REACHED = "not_reached"


class RehearsedCall(StoredRecord):
    tool: str = ""
    args: Any = None
    # What the gate would have said: a `GateVerdict`, or `cannot_tell`.
    verdict: Safe[str] = ""
    why: str = ""


class ActionChange(StoredRecord):
    kind: Safe[ChangeKind]
    # Positions among the calls of the recorded turn, and among those of the rehearsed one.
    before: Safe[int | None] = None
    after: Safe[int | None] = None


class CaseResult(StoredRecord):
    ending: Safe[Ending]
    response: str = ""
    error: str = ""
    calls: Safe[list[RehearsedCall]] = []
    changes: Safe[list[ActionChange]] = []
    usage: Safe[UsageRecord] = UsageRecord()
    # The time that the model took.
    ms: Safe[float] = 0


class Rehearsal(models.Model):
    """This row has none of anyone's text. Its cases do."""

    id = models.UUIDField(primary_key=True)
    created = models.DateTimeField(default=timezone.now)
    agent = models.CharField(max_length=200, db_index=True)
    version = models.CharField(max_length=16, blank=True, help_text="That of the agent's candidate at the time.")
    is_baseline = models.BooleanField(default=False, help_text="Whether it was the current version that answered.")
    baseline_of = models.ForeignKey("self", models.CASCADE, null=True, related_name="baselines")
    started_by = models.CharField(max_length=200)
    provider = models.TextField()
    model = models.CharField(max_length=200)
    max_cost = models.FloatField()
    cost = models.FloatField(default=0)
    unpriced = models.BooleanField(default=False, help_text="Whether something was used that no cost is known for.")
    total = models.PositiveIntegerField(help_text="How many cases it began with.")
    status = models.CharField(max_length=16, choices=choices(RehearsalStatus), default=RehearsalStatus.RUNNING.value)
    should_stop = models.BooleanField(default=False)
    # Renewed while it runs. Once it lapses, the process that ran it has died.
    lease = models.DateTimeField()

    class Meta:
        ordering = ["-created"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"rehearsal of {self.agent}"

    @property
    def state(self) -> RehearsalStatus:
        """Return its status, which a process that has died could not write."""
        if self.status == RehearsalStatus.RUNNING and self.lease < timezone.now():
            return RehearsalStatus.INTERRUPTED
        return RehearsalStatus(self.status)

    @property
    def is_running(self) -> bool:
        return self.state is RehearsalStatus.RUNNING


class RehearsalCase(models.Model):
    """This is one turn of the agent's. It has neither a result nor an obstacle until its time has come."""

    rehearsal = models.ForeignKey(Rehearsal, models.CASCADE, related_name="cases")
    decision = models.ForeignKey(Decision, models.CASCADE, related_name="+")
    part = models.PositiveSmallIntegerField()
    obstacle = models.CharField(max_length=16, choices=choices(Obstacle), blank=True)
    result = RecordsField(CaseResult | None, null=True)

    class Meta:
        ordering = ["pk"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"part {self.part} of {self.decision_id}"
