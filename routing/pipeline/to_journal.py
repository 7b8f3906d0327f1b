"""Turns a finished draft into the rows that the journal writes."""

from datetime import datetime

from django.utils import timezone

from agents.base import Message
from agents.files import mention
from routing.conversations.fingerprints import fingerprints, message_digest
from routing.journal.entry import JournalEntry
from routing.models import Conversation, Decision, Exchange, LearnedExample
from routing.models.outcome import Outcome
from routing.models.records import AttemptRecord
from routing.pipeline.draft import DecisionDraft
from routing.spend.ledger import Bill

# The title, if the rest of the conversation has been pruned by then.
AFTER_APPROVAL = "After an approval"


def journal_entry(
    draft: DecisionDraft, *, is_queued: bool = False, verdict: LearnedExample | None = None
) -> JournalEntry:
    now = timezone.now()
    bill = Bill(draft.request.access, now, draft.usage_by_agent())
    decision = _decision(draft, now)
    if draft.early_outcome is Outcome.LIMITED:
        decision.conversation = decision.message = ""
        return JournalEntry(draft.began, bill, decision)
    conversation = _conversation(draft, now)
    exchange = _exchange(draft, conversation)
    report = draft.response if draft.request.approval else ""
    retries = draft.request.retry_of
    return JournalEntry(
        draft.began, bill, decision, conversation, exchange, is_queued, retries, report, verdict, draft.is_announced
    )


def unanswered_exchange(draft: DecisionDraft) -> tuple[Conversation, Exchange]:
    conversation = _conversation(draft, timezone.now())
    exchange = _exchange(draft, conversation)
    exchange.parts = []
    exchange.unanswered = True
    return conversation, exchange


def _conversation(draft: DecisionDraft, now: datetime) -> Conversation:
    caller = draft.request.access.caller
    return Conversation(
        id=Conversation.pk_for(caller, draft.conversation),
        owner=caller.id,
        name=draft.conversation,
        title=AFTER_APPROVAL if draft.request.approval else draft.request.title,
        updated=now,
    )


def _decision(draft: DecisionDraft, now: datetime) -> Decision:
    request = draft.request
    usage = draft.usage()
    decision = Decision(
        id=draft.id,
        created=now,
        door=request.door,
        caller=request.access.caller.name,
        user=request.access.caller.user,
        owner=request.access.caller.id,
        conversation=draft.conversation,
        message=request.summary,
        response=draft.response,
        **draft.summary_fields(),
        reason=draft.early_reason,
        parts=[part.for_decision() for part in draft.parts],
        first_text_ms=draft.first_text_ms,
        total_ms=draft.timeline.ms(),
        steps=[dict(step) for step in draft.timeline.steps],
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost=usage.cost,
        trace_id=draft.trace_id,
        revision=draft.revision,
    )
    if draft.parts:
        decision.reason = draft.parts[0].intent.reason
        decision.route_ms = draft.parts[0].route_ms
    if request.files and request.message:
        decision.reason += f" It came with {' '.join(map(mention, request.files))}"
    if draft.previous:
        decision.previous = draft.previous.agent
    if request.approval:
        decision.follows = request.approval.id
    call = draft.router_call
    if call.result:
        decision.router_call = AttemptRecord(result=call.result, ms=call.ms, usage=draft.router_usage)
    return decision


def _exchange(draft: DecisionDraft, conversation: Conversation) -> Exchange:
    request = draft.request
    exchange = Exchange(
        conversation_id=conversation.pk,
        decision=draft.id,
        created=conversation.updated,
        message=request.message,
        parts=[part.for_exchange() for part in draft.parts],
        files=draft.sent_files,
        typed=not request.approval,
    )
    if request.history is not None:
        said = [*request.history, Message("user", request.message), Message("assistant", draft.response)]
        if request.continues:  # the client adds this reply to the last one
            said[-3:] = [Message("assistant", request.history[-1].text + draft.response)]
        exchange.fingerprint, exchange.thread = fingerprints(request.access.caller, said)
    if draft.is_private:
        exchange.message_digest = message_digest(request.access.caller, request.message)
        exchange.reply_digest = message_digest(request.access.caller, draft.response)
    return exchange
