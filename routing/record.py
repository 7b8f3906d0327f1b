"""A decision while it is being made. It has parts, and a part has attempts."""

import uuid
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from django.utils import timezone

from agents.base import Message, Usage
from agents.telemetry import Timeline
from agents.text import excerpt, jsonable
from routing import threads
from routing.classify.intent import Intent, Previous
from routing.gate.states import CallStatus
from routing.ids import new_id
from routing.models import Conversation, Decision, Exchange, ToolCall
from routing.outcome import Outcome
from routing.request import Request

PART_SEPARATOR = "\n\n"


@dataclass
class Attempt:
    agent: str
    # `answered`, `refused`, `cancelled`, `skipped`, or the `Fault` that ended it.
    result: str = "cancelled"
    # For staff only: it may quote an upstream.
    detail: str = ""
    # The id that it was called by, which for a pattern is not its name.
    id: str = ""
    probe: bool = False
    ms: float = 0
    usage: Usage = field(default_factory=Usage)


@dataclass
class Part:
    intent: Intent
    text: str
    route_ms: float
    agent: str = ""
    outcome: Outcome = Outcome.CANCELLED
    pieces: list[str] = field(default_factory=list)
    # Tells the caller why a reply stops short.
    error: str = ""
    retry_after: int = 0
    attempts: list[Attempt] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    # `Turn.state`, by agent.
    states: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def response(self) -> str:
        return "".join(self.pieces)

    @property
    def approvals(self) -> list[str]:
        return [str(call.id) for call in self.calls if call.status == CallStatus.WAITING]

    def verdict(self) -> dict[str, Any]:
        return {
            "intent": self.intent.agent,
            "agent": self.agent,
            "confidence": round(self.intent.confidence, 4),
            "stage": self.intent.stage.value,
            "outcome": self.outcome.value,
        }

    def for_caller(self) -> dict[str, Any]:
        calls = [call.for_caller() for call in self.calls]
        return self.verdict() | {
            "response": self.response,
            "error": self.error,
            "route_ms": self.route_ms,
            "calls": calls,
        }

    def for_history(self) -> dict[str, Any]:
        calls = [call.for_caller() | {"result": call.for_history()} for call in self.calls]
        return self.for_caller() | {"calls": calls, "states": jsonable(self.states)}

    def for_staff(self) -> dict[str, Any]:
        return self.verdict() | self.intent.for_staff() | {"attempts": [asdict(attempt) for attempt in self.attempts]}


@dataclass
class Record:
    request: Request
    conversation: str
    trace_id: str
    timeline: Timeline
    previous: Previous | None = None
    id: uuid.UUID = field(default_factory=new_id)
    parts: list[Part] = field(default_factory=list)
    routing_usage: Usage = field(default_factory=Usage)
    first_text_ms: float | None = None
    # How a request ended that never got as far as having parts, and why.
    ending: tuple[Outcome, str] = (Outcome.CANCELLED, "")

    @property
    def outcome(self) -> Outcome:
        return self.parts[0].outcome if self.parts else self.ending[0]

    @property
    def response(self) -> str:
        return PART_SEPARATOR.join(part.response for part in self.parts if part.pieces)

    def fail(self, notice: str) -> None:
        """End whatever was unfinished, when the hub itself fails or stops."""
        self.ending = (Outcome.FAILED, notice)
        for part in self.parts:
            if part.outcome is Outcome.CANCELLED:
                part.outcome, part.error = Outcome.FAILED, notice

    def usage(self) -> Usage:
        total = replace(self.routing_usage)
        for part in self.parts:
            for attempt in part.attempts:
                total.add(attempt.usage)
        return total

    def verdict(self) -> dict[str, Any]:
        if self.parts:
            return self.parts[0].verdict()
        return {"intent": "", "agent": "", "confidence": 0, "stage": "", "outcome": self.outcome.value}

    def for_caller(self) -> dict[str, Any]:
        return {
            "decision": str(self.id),
            "conversation": self.conversation,
            **self.verdict(),
            "response": self.response,
            "error": next((part.error for part in self.parts if part.error), ""),
            "parts": [part.for_caller() for part in self.parts],
            "approvals": [pk for part in self.parts for pk in part.approvals],
            "trace_id": self.trace_id,
        }

    def rows(self) -> "Rows":
        caller, now = self.request.access.caller, timezone.now()
        approval = self.request.approval
        admitted = self.outcome is not Outcome.LIMITED
        decision = Decision(
            id=self.id,
            created=now,
            door=self.request.door,
            caller=caller.name,
            user=caller.user,
            owner=caller.id,
            conversation=self.conversation if admitted else "",
            message=self.request.message if admitted else "",
            response=self.response,
            **self.verdict(),
            reason=self.parts[0].intent.reason if self.parts else self.ending[1],
            parts=[part.for_staff() for part in self.parts],
            previous=self.previous.agent if self.previous else "",
            follows=approval.id if approval else None,
            route_ms=self.parts[0].route_ms if self.parts else 0,
            first_text_ms=self.first_text_ms,
            total_ms=self.timeline.ms(),
            steps=[dict(step) for step in self.timeline.steps],
            **asdict(self.usage()),
            trace_id=self.trace_id,
        )
        if not admitted:
            return Rows(caller.account, decision)
        fingerprint = thread = ""
        if self.request.history is not None:
            said = [*self.request.history, Message("user", self.request.message), Message("assistant", self.response)]
            fingerprint, thread = threads.fingerprints(caller, said)
        pk = Conversation.pk_for(caller, self.conversation)
        title = excerpt(self.request.message, 60)
        parts = [part.for_history() for part in self.parts]
        return Rows(
            caller.account,
            decision,
            Conversation(id=pk, owner=caller.id, name=self.conversation, title=title, updated=now),
            Exchange(
                conversation_id=pk,
                decision=self.id,
                created=now,
                message=self.request.message,
                parts=parts,
                typed=not approval,
                fingerprint=fingerprint,
                thread=thread,
            ),
        )


@dataclass(frozen=True)
class Rows:
    """What one request leaves in the database."""

    account: str
    decision: Decision
    conversation: Conversation | None = None
    exchange: Exchange | None = None
