"""A remote agent calls its tools with a token that lasts for one turn."""

from django.db import models
from django.utils import timezone

from agents.marks import Marks
from routing.models.conversation import TurnTicket
from routing.models.records import RouteRecord
from routing.models.redaction import RecordsField


class TurnToken(models.Model):
    """This row goes when its turn ends. It has all that the gate needs to know of that turn, on any worker."""

    id = models.UUIDField(primary_key=True)
    digest = models.CharField(max_length=64, unique=True)
    decision = models.UUIDField()
    owner = models.CharField(max_length=250)
    conversation = models.CharField(max_length=200)
    agent = models.CharField(max_length=200)
    agent_id = models.CharField(max_length=200)
    marks = RecordsField(Marks)
    route = RecordsField(RouteRecord)
    is_consulted = models.BooleanField()
    calls = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.agent} in {self.decision}"

    @classmethod
    def live(cls) -> models.QuerySet["TurnToken"]:
        """Return those whose requests are alive. A worker that dies leaves its rows, and stops renewing its tickets."""
        tickets = TurnTicket.objects.filter(decision=models.OuterRef("decision"), lease__gt=timezone.now())
        return cls.objects.filter(models.Exists(tickets))
