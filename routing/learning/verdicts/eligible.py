"""Which messages may be learned from, and the row that a verdict on one becomes."""

from collections.abc import Sequence

from django.conf import settings
from django.utils import timezone

from agents.base import FALLBACK, Message
from agents.support import quoting
from routing.classify import drift
from routing.classify.examples import digest_of
from routing.classify.follow_up import leans_on_context
from routing.classify.intent import Intent
from routing.classify.words import words
from routing.config.snapshot import Snapshot
from routing.models import LearnedExample
from routing.models.learned import LearnedStatus
from routing.pipeline.draft import DecisionDraft

# A longer message is likely to carry more than its request.
MAX_CHARS = 500
# The router model must be this sure of its verdict.
SURE = 0.75


def may_learn_from(draft: DecisionDraft, snapshot: Snapshot, history: Sequence[Message]) -> bool:
    request = draft.request
    if not draft.logged or request.access.caller.kind == "visitor" or request.retry_of:
        return False
    if request.files or request.continues:  # its text is not all that it says
        return False
    if draft.is_private or draft.meant_for & snapshot.private:
        return False
    # It may go on from what was said in private, whoever it was routed to.
    if draft.previous and draft.previous.agent in snapshot.private:
        return False
    # A choice among a few agents says nothing about the others.
    if len(snapshot.routable_for(request.access)) < len(snapshot.routable):
        return False
    if draft.meant_for & snapshot.disabled:  # where it went is not where it belongs
        return False
    if len(draft.parts) != 1 or not _is_one_typed_request(request.message):
        return False
    return not (history or draft.previous) or _changes_subject(draft)


def to_row(draft: DecisionDraft, snapshot: Snapshot, agent: str, local: Intent, local_drift: float) -> LearnedExample:
    """`agent` is the verdict, and `local` what the local stages had chosen."""
    text = " ".join(draft.request.message.split())
    row = LearnedExample(
        decision=draft.id,
        created=timezone.now(),
        owner=draft.request.access.caller.id,
        text=text,
        digest=digest_of(text),
        agent=agent,
        roster=snapshot.roster,
        status=LearnedStatus.HELD if settings.HUB_LEARN == "review" else LearnedStatus.WAITING,
    )
    if local.agent != FALLBACK:
        row.log_odds = drift.log_odds(local.confidence) - local_drift
        row.agreed = local.agent == agent
    return row


def _is_one_typed_request(message: str) -> bool:
    """With nothing quoted or pasted in it."""
    if len(message) > MAX_CHARS or "\n" in message.strip() or not words(message):
        return False
    return quoting.passages(message)[0].masked == message


def _changes_subject(draft: DecisionDraft) -> bool:
    """Whether a message in mid-conversation plainly owes nothing to what came before."""
    intent = draft.parts[0].intent
    if not draft.previous or intent.inferred or leans_on_context(draft.request.message):
        return False
    return intent.agent not in (FALLBACK, draft.previous.agent)
