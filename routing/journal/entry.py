"""What one request leaves in the database."""

from dataclasses import asdict, dataclass
from datetime import datetime

from django.utils import timezone

from agents.base import Message
from agents.support.text import excerpt
from routing.conversations import fingerprints
from routing.models import Conversation, Decision, Exchange
from routing.models.outcome import Outcome
from routing.pipeline.draft import Record

UNTITLED = "Unlogged conversation"


@dataclass(frozen=True)
class Rows:
    account: str
    decision: Decision
    conversation: Conversation | None = None
    exchange: Exchange | None = None

    @classmethod
    def of(cls, record: Record) -> "Rows":
        caller, now = record.request.access.caller, timezone.now()
        if record.outcome is Outcome.LIMITED:
            return cls(caller.account, _decision(record, now, conversation="", message=""))
        conversation = Conversation(
            id=Conversation.pk_for(caller, record.conversation),
            owner=caller.id,
            name=record.conversation,
            title=excerpt(record.request.message, 60),
            updated=now,
        )
        decision = _decision(record, now, record.conversation, record.request.message)
        return cls(caller.account, decision, conversation, _exchange(record, conversation))

    def withhold_text(self) -> None:
        self.decision.withhold_text()
        if self.conversation and self.exchange:
            self.conversation.title = UNTITLED
            self.exchange.withhold_text()


def _decision(record: Record, now: datetime, conversation: str, message: str) -> Decision:
    request, first = record.request, record.parts[0] if record.parts else None
    return Decision(
        id=record.id,
        created=now,
        door=request.door,
        caller=request.access.caller.name,
        user=request.access.caller.user,
        owner=request.access.caller.id,
        conversation=conversation,
        message=message,
        response=record.response,
        **record.verdict(),
        reason=first.intent.reason if first else record.ending[1],
        parts=[part.for_staff() for part in record.parts],
        router_call=asdict(record.router_call) if record.router_call.result else None,
        previous=record.previous.agent if record.previous else "",
        follows=request.approval.id if request.approval else None,
        route_ms=first.route_ms if first else 0,
        first_text_ms=record.first_text_ms,
        total_ms=record.timeline.ms(),
        steps=[dict(step) for step in record.timeline.steps],
        **vars(record.usage()),
        trace_id=record.trace_id,
    )


def _exchange(record: Record, conversation: Conversation) -> Exchange:
    request, fingerprint, thread = record.request, "", ""
    if request.history is not None:
        said = [*request.history, Message("user", request.message), Message("assistant", record.response)]
        fingerprint, thread = fingerprints.fingerprints(request.access.caller, said)
    return Exchange(
        conversation_id=conversation.pk,
        decision=record.id,
        created=conversation.updated,
        message=request.message,
        parts=[part.for_history() for part in record.parts],
        typed=not request.approval,
        fingerprint=fingerprint,
        thread=thread,
    )
