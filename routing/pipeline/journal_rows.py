"""These functions turn a draft into the rows that the journal writes."""

import logging
from datetime import datetime

from django.utils import timezone

from agents.base import Message
from agents.files import mention
from agents.marks import UNMARKED
from agents.support.text import excerpt
from routing.config.snapshot import Snapshot
from routing.conversations.fingerprints import fingerprints, message_digest
from routing.journal.entry import JournalEntry
from routing.marks import showing, storing
from routing.models import Conversation, Decision, Exchange, LearnedExample
from routing.models.records import AttemptRecord
from routing.models.redaction import Redactable
from routing.request import notices
from routing.request.draft import DecisionDraft
from routing.spend.ledger import Bill
from routing.transcripts.writing import TranscriptWriter

# The title, if the rest of the conversation has been pruned by then.
AFTER_APPROVAL = "After an approval"

logger = logging.getLogger(__name__)


def journal_entry(
    draft: DecisionDraft, snapshot: Snapshot, *, is_queued: bool = False, verdict: LearnedExample | None = None
) -> JournalEntry:
    request, now = draft.request, timezone.now()
    conversation = _conversation(draft, now)
    decision, exchange = _decision(draft, now), _exchange(draft, conversation)
    _mask(draft, conversation, exchange, decision)
    contents = _add_transcript(draft, decision, snapshot) if storing.may_store(draft.marks) else {}
    return JournalEntry(
        began=draft.began,
        bill=Bill(request.access, now, draft.usage_by_agent()),
        decision=decision,
        marks=draft.marks,
        conversation=conversation,
        exchange=exchange,
        is_queued=is_queued,
        retries=request.retry_of,
        approval_reply="" if draft.secrets.failure else draft.secrets.mask(approval_reply(draft)),
        verdict=verdict,
        contents=contents,
        is_announced=request.door.shows_conversation,
    )


def approval_reply(draft: DecisionDraft) -> str:
    """Return what an agent has said of a decided call, with links to its own files. The approval lists the tool's."""
    approval = draft.request.follows
    if not approval:
        return ""
    own_files = [file for file in draft.returned_files if file not in approval.call.files]
    return notices.with_links(draft.response, own_files)


def refusal_entry(draft: DecisionDraft) -> JournalEntry:
    """Return the entry for a request that was over a limit, which keeps nothing of its message."""
    now = timezone.now()
    decision = _decision(draft, now)
    decision.message = ""
    return JournalEntry(draft.began, Bill(draft.request.access, now, {}), decision, UNMARKED)


def unanswered_exchange(draft: DecisionDraft) -> tuple[Conversation, Exchange]:
    conversation = _conversation(draft, timezone.now())
    exchange = _exchange(draft, conversation)
    exchange.parts = []
    exchange.unanswered = True
    _mask(draft, conversation, exchange)
    return conversation, exchange


def _add_transcript(draft: DecisionDraft, decision: Decision, snapshot: Snapshot) -> dict[str, tuple[str, str]]:
    """Give the decision its transcript, and return the contents that this refers to."""
    writer = TranscriptWriter(draft, decision, snapshot)
    try:
        decision.transcript = writer.transcript()
    except (ValueError, TypeError, RecursionError) as error:  # no odd value may lose the decision
        logger.error("Decision %s has no transcript: %s", draft.id, type(error).__name__)
        return {}
    return writer.contents.values


def _mask(draft: DecisionDraft, conversation: Conversation, exchange: Exchange, *others: Redactable) -> None:
    """Mask all the text in the rows. If masking has failed, the draft's marks keep all of it from being stored."""
    secrets = draft.secrets
    if secrets.failure:
        return
    for part in exchange.parts:
        if part.reasoning and secrets.mask(part.reasoning) != part.reasoning:
            part.reasoning = {}  # it is signed, so it is kept whole or not at all
    for row in (exchange, *others):
        row.change_text(secrets.mask)
    if exchange.typed:  # after masking, or a cut could leave half of a secret
        conversation.title = excerpt(exchange.message or ", ".join(file.name for file in exchange.files), 60)


def _conversation(draft: DecisionDraft, now: datetime) -> Conversation:
    caller = draft.request.access.caller
    return Conversation(
        id=Conversation.pk_for(caller, draft.conversation),
        owner=caller.id,
        name=draft.conversation,
        title=AFTER_APPROVAL,
        updated=now,
    )


def _decision(draft: DecisionDraft, now: datetime) -> Decision:
    request = draft.request
    usage = draft.usage()
    decision = Decision(
        id=draft.id,
        created=now,
        door=request.door.name,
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
    if draft.plan.previous:
        decision.previous = draft.plan.previous.agent
    if request.follows:
        decision.follows = request.follows.pk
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
        message=request.summary if request.brings_only_results else request.message,
        parts=[part.for_exchange() for part in draft.parts],
        files=[file.model_copy() for file in draft.sent_files],
        lot=draft.lot,
        typed=not (request.follows or request.brings_only_results),
    )
    if request.history is not None:
        said = [*request.history, Message("user", request.message), Message("assistant", draft.response)]
        if request.continues:  # the client adds this reply to the last one
            said[-3:] = [Message("assistant", request.history[-1].text + draft.response)]
        elif request.brings_only_results and request.history:
            said[-3:] = [Message("assistant", f"{request.history[-1].text}\n\n{draft.response}")]
        exchange.fingerprint, exchange.thread = fingerprints(request.access.caller, said)
    if showing.is_private(draft.marks):
        # Results and calls have no text, and the digest of no text would match every other agent's.
        if not request.brings_only_results:
            exchange.message_digest = message_digest(request.access.caller, request.message)
        if draft.response:
            exchange.reply_digest = message_digest(request.access.caller, draft.response)
    return exchange
