from typing import Any

from django.db import models

from agents.errors import Fault
from agents.support.text import excerpt
from routing.models.records import AttemptRecord, DecisionPart, UsageRecord
from routing.models.redaction import RecordsField, Redactable
from routing.models.transcript import TurnRecord

READ_TEXT = "routing.read_text"
# The results of an attempt that say how its agent is.
_TELLING = {"answered", *(fault.value for fault in Fault if fault.counts)}
# Between the agents of a hand-over. A single arrow leads to a stand-in.
HANDED_TO = " ⇒ "


class Decision(Redactable):
    """The routing log: one row for each request. The routing columns repeat those of its first part.

    If that was handed over, `agent` and `outcome` are those of the part that answered in its place.
    """

    id = models.UUIDField(primary_key=True)
    created = models.DateTimeField(db_index=True, help_text="When the request ended.")
    door = models.CharField(max_length=16)
    caller = models.CharField(max_length=200)
    user = models.CharField(max_length=200, blank=True)
    owner = models.CharField(max_length=250, help_text="The caller's id, which outlasts a change of name.")
    conversation = models.CharField(max_length=200, blank=True)

    message = models.TextField(blank=True)
    response = models.TextField(blank=True)
    intent = models.CharField(max_length=200, blank=True, help_text="Whom the router chose.")
    agent = models.CharField(max_length=200, blank=True, help_text="Who answered.")
    confidence = models.FloatField(default=0)
    stage = models.CharField(max_length=16, blank=True)
    reason = models.TextField(blank=True)
    outcome = models.CharField(max_length=20)
    # For each part of the message: its candidates, and each attempt to answer it.
    parts = RecordsField(list[DecisionPart], default=list)

    # None if it is unlogged, or from before the hub kept transcripts.
    transcript = RecordsField(list[TurnRecord] | None, null=True, editable=False)

    router_call = RecordsField(
        AttemptRecord | None, null=True, help_text="How the call to the LLM router went, if there was one."
    )
    previous = models.CharField(max_length=200, blank=True, help_text="Whom the conversation was with.")
    follows = models.UUIDField(null=True, help_text="The approval whose result this passed to the agent.")
    revision = models.PositiveBigIntegerField(
        null=True, db_default=None, help_text="The revision of the configuration that served it."
    )
    good = models.BooleanField("thumb", null=True, help_text="The caller's verdict on the reply.")
    comment = models.TextField(blank=True, db_default="", help_text="What the caller said with the thumb.")

    route_ms = models.FloatField("routing (ms)", default=0)
    first_text_ms = models.FloatField("first text (ms)", null=True)
    total_ms = models.FloatField("total (ms)", default=0)
    steps = models.JSONField(default=list)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField("cost (USD)", default=0)
    trace_id = models.CharField(max_length=32, blank=True)
    counted = models.BooleanField(default=False, editable=False, help_text="Whether it is in the rollups yet.")

    safe_fields = (
        *("id", "created", "door", "caller", "user", "owner", "conversation", "trace_id", "counted", "revision"),
        *("intent", "agent", "confidence", "stage", "outcome", "parts", "router_call", "previous", "follows", "good"),
        *("route_ms", "first_text_ms", "total_ms", "steps", "input_tokens", "output_tokens", "cost"),
    )

    class Meta:
        ordering = ["-created"]
        permissions = [("read_text", "Can read the text of messages and replies")]
        indexes = [
            models.Index(fields=["created"], condition=models.Q(good=False), name="thumbs_down"),
            models.Index(fields=["created"], condition=models.Q(good__isnull=False), name="thumbs"),
            models.Index(fields=["created"], condition=models.Q(counted=False), name="uncounted"),
            models.Index(fields=["outcome", "created"], name="by_outcome"),
        ]

    def __str__(self) -> str:
        return excerpt(self.message) or ("(no text)" if self.parts else self.outcome)

    @property
    def headline(self) -> str:
        """What a list shows for the message. After an approval that is the hub's own, and written for a model."""
        if self.follows:
            return "(the agent carries on after an approval)"
        return excerpt(self.message, 160) or ("(not logged)" if self.parts else "")

    @property
    def requests(self) -> dict[int, list[DecisionPart]]:
        """Return each request in the message: the part that was routed, and then those that it was handed over to.

        The keys are the positions of the routed parts.
        """
        requests: dict[int, list[DecisionPart]] = {}
        start = 0
        for position, part in enumerate(self.parts):
            requests.setdefault(start, []).append(part)
            if not part.is_handed_over:
                start = position + 1
        return requests

    @property
    def parts_beyond_columns(self) -> list[DecisionPart]:
        """Return the parts that its own columns do not describe."""
        parts: list[DecisionPart] = self.parts
        return parts if parts and parts[0].is_handed_over else parts[1:]

    @property
    def route(self) -> str:
        """Say whom each request was for, and who stood in, was consulted or was handed it."""
        return " + ".join(HANDED_TO.join(map(_who_had, parts)) for parts in self.requests.values())

    @property
    def outcomes(self) -> list[str]:
        """Return the outcomes of its parts, each once."""
        return list(dict.fromkeys(part.outcome for part in self.parts if part.outcome)) or [self.outcome]

    @property
    def stages(self) -> list[str]:
        """Return the stages that routed its requests, each once."""
        return list(dict.fromkeys(parts[0].stage for parts in self.requests.values()))

    @property
    def usage(self) -> UsageRecord:
        attempts = [attempt for part in self.parts for attempt in part.all_attempts]
        return UsageRecord.total([each.usage for each in (self.router_call, *attempts) if each])

    def also_safe(self) -> tuple[str, ...]:
        """For a request that was never routed, the reason is the hub's own notice."""
        return () if self.parts else ("reason",)

    def summary(self) -> dict[str, Any]:
        """A line of the live feed."""
        plain = ("caller", "user", "intent", "agent", "confidence", "stage", "reason", "outcome", "total_ms")
        attempts = (attempt for part in self.parts for attempt in part.all_attempts)
        return {
            "id": str(self.id),
            "created": self.created.isoformat(),
            "message": self.headline,
            "route": self.route,
            "outcomes": self.outcomes,
            "parts": [part.model_dump(include={"intent", "agent", "outcome"}) for part in self.parts],
            "results": {each.agent: each.result for each in attempts if each.result in _TELLING and not each.candidate},
            **{name: getattr(self, name) for name in plain},
        }


def _who_had(part: DecisionPart) -> str:
    text = part.intent
    if part.stand_in:
        text += f" → {part.stand_in}"
    if part.advisers:
        text += f" (consulted {', '.join(part.advisers)})"
    return text
