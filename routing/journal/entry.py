"""What one request leaves in the database."""

from dataclasses import asdict, dataclass
from datetime import datetime

from django.utils import timezone

from agents.base import Message
from agents.support.text import excerpt
from routing.conversations import fingerprints
from routing.models import Conversation, Decision, Exchange
from routing.models.outcome import Outcome
from routing.pipeline.draft import DecisionDraft

UNTITLED = "Unlogged conversation"


@dataclass(frozen=True)
class JournalEntry:
    account: str
    decision: Decision
    conversation: Conversation | None = None
    exchange: Exchange | None = None

    @classmethod
    def of(cls, draft: DecisionDraft) -> "JournalEntry":
        caller, now = draft.request.access.caller, timezone.now()
        if draft.outcome is Outcome.LIMITED:
            return cls(caller.account, _decision(draft, now, conversation="", message=""))
        conversation = Conversation(
            id=Conversation.pk_for(caller, draft.conversation),
            owner=caller.id,
            name=draft.conversation,
            title=excerpt(draft.request.message, 60),
            updated=now,
        )
        decision = _decision(draft, now, draft.conversation, draft.request.message)
        return cls(caller.account, decision, conversation, _exchange(draft, conversation))

    def withhold_text(self) -> None:
        self.decision.withhold_text()
        if self.conversation and self.exchange:
            self.conversation.title = UNTITLED
            self.exchange.withhold_text()


def _decision(draft: DecisionDraft, now: datetime, conversation: str, message: str) -> Decision:
    request, first = draft.request, draft.parts[0] if draft.parts else None
    return Decision(
        id=draft.id,
        created=now,
        door=request.door,
        caller=request.access.caller.name,
        user=request.access.caller.user,
        owner=request.access.caller.id,
        conversation=conversation,
        message=message,
        response=draft.response,
        **draft.verdict(),
        reason=first.intent.reason if first else draft.ending[1],
        parts=[part.for_staff() for part in draft.parts],
        router_call=asdict(draft.router_call) if draft.router_call.result else None,
        previous=draft.previous.agent if draft.previous else "",
        follows=request.approval.id if request.approval else None,
        route_ms=first.route_ms if first else 0,
        first_text_ms=draft.first_text_ms,
        total_ms=draft.timeline.ms(),
        steps=[dict(step) for step in draft.timeline.steps],
        **vars(draft.usage()),
        trace_id=draft.trace_id,
    )


def _exchange(draft: DecisionDraft, conversation: Conversation) -> Exchange:
    request, fingerprint, thread = draft.request, "", ""
    if request.history is not None:
        said = [*request.history, Message("user", request.message), Message("assistant", draft.response)]
        fingerprint, thread = fingerprints.fingerprints(request.access.caller, said)
    return Exchange(
        conversation_id=conversation.pk,
        decision=draft.id,
        created=conversation.updated,
        message=request.message,
        parts=[part.for_history() for part in draft.parts],
        typed=not request.approval,
        fingerprint=fingerprint,
        thread=thread,
    )
