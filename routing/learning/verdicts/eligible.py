"""Which messages may be learned from, and the row that a verdict on one becomes."""

from django.conf import settings
from django.utils import timezone

from agents.base import FALLBACK
from agents.support import quoting
from routing.classify import drift
from routing.classify.examples import digest_of
from routing.classify.follow_up import leans_on_context
from routing.classify.intent import Intent
from routing.classify.words import words
from routing.config.snapshot import Snapshot
from routing.marks import storing
from routing.models import LearnedExample
from routing.models.learned import LearnedStatus
from routing.request.draft import DecisionDraft

# A longer message is likely to carry more than its request.
MAX_CHARS = 500
# The router model must be this sure of its verdict.
SURE = 0.75


def may_learn_from(draft: DecisionDraft, snapshot: Snapshot) -> bool:
    request, previous = draft.request, draft.plan.previous
    if not storing.may_learn_from(draft.marks) or request.access.caller.kind == "visitor" or request.retry_of:
        return False
    if request.files or request.continues:  # its text is not all that it says
        return False
    # It may go on from what was said in private, whoever it was routed to.
    if previous and previous.agent in snapshot.private:
        return False
    # A choice among a few agents says nothing about the others.
    if len(snapshot.routable_for(request.access)) < len(snapshot.routable):
        return False
    if draft.meant_for & snapshot.disabled:  # where it went is not where it belongs
        return False
    if len(draft.parts) != 1 or not _is_one_typed_request(request.message):
        return False
    return not (draft.plan.has_history or previous) or _changes_subject(draft)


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
    intent, previous = draft.parts[0].intent, draft.plan.previous
    if not previous or intent.inferred or leans_on_context(draft.request.message):
        return False
    return intent.agent not in (FALLBACK, previous.agent)
