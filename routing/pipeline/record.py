"""The last step writes the decision, however the request ended, and gives the caller its last word."""

from functools import partial

from agents.support import database
from routing.classify.router_model import ROUTER
from routing.conversations.history import size_of
from routing.errors import MaskingFailed, Rejected, Stopping, Unavailable, Unpriced
from routing.files.store import FileOwner
from routing.gate import approval_store
from routing.journal.retraction import retract
from routing.marks import storing
from routing.models import Conversation
from routing.models.outcome import Outcome
from routing.pipeline import journal_rows
from routing.pipeline.admit import Admission
from routing.request.draft import DecisionDraft
from routing.request.events import Done
from routing.stats import metrics
from routing.support.sized_work import run_by_size
from routing.transcripts.writing import size_to_write


async def announce(admission: Admission) -> None:
    """Store the message ahead of its reply, so that any page can show it meanwhile, and after a crash."""
    services, draft = admission.services, admission.draft
    await admission.place.join_queue()
    size = len(draft.request.message)
    conversation, exchange = await draft.secrets.run(size, journal_rows.unanswered_exchange, draft)
    await services.unlogged.keep(exchange, draft.marks)
    await services.journal.write_unanswered(conversation, exchange, draft.marks, draft.began)


async def withhold_if_unlogged(admission: Admission) -> None:
    """Move a message that is handed to an unlogged agent out of the database, where a crash would leave it."""
    draft = admission.draft
    if admission.request.door.shows_conversation and not storing.may_store(draft.marks):
        _, exchange = await draft.secrets.run(len(draft.request.message), journal_rows.unanswered_exchange, draft)
        await admission.services.unlogged.keep(exchange, draft.marks)
    await _retract_if_unlogged(admission)


async def record(admission: Admission) -> Done | Rejected:
    """Return the last event once the decision is committed, or else the error that the caller gets in its place."""
    services, draft = admission.services, admission.draft
    await _give_back_unheard_news(draft)
    await _retract_if_unlogged(admission)
    if not await _keep_uploads_if_wanted(admission):
        draft.sent_files = [file.model_copy(update={"id": ""}) for file in draft.sent_files]
    draft.router_usage = services.pricing.price(ROUTER, draft.router_call.usage)
    metrics.request(draft)

    verdict = services.verdicts.verdict_on(draft, admission.snapshot)
    make_entry = partial(
        journal_rows.journal_entry, draft, admission.snapshot, is_queued=admission.place.is_queued, verdict=verdict
    )
    size = size_of(draft.request.history or ()) + draft.size + size_to_write(draft)
    try:
        entry = await draft.secrets.run(size, make_entry)
    except MaskingFailed:  # the draft is then unlogged, so its decision is written without any text
        entry = await run_by_size(size, partial(make_entry, verdict=None))
    if entry.exchange and not draft.secrets.failure:
        await services.unlogged.keep(entry.exchange, entry.marks)
    if draft.request.follows and draft.secrets.are_in(draft.response):
        await services.held.hold(draft.id, journal_rows.approval_reply(draft), draft.request.access.caller.id)
    await services.limits.spending.charge(draft.request.access.accounts, entry.decision.cost)
    await services.journal.write(entry, may_have_acted=draft.may_have_acted)
    services.verdicts.maybe_sample(draft, admission.snapshot)
    return _rejection(admission) or Done(draft)


async def _give_back_unheard_news(draft: DecisionDraft) -> None:
    has_reached_end = draft.response and draft.outcome not in (Outcome.CANCELLED, Outcome.FAILED)
    if draft.plan.news and not has_reached_end:
        await database.run_with_timeout(approval_store.give_back_untold, draft.plan.news)


async def _retract_if_unlogged(admission: Admission) -> None:
    """Take the text out of what the request has stored, if it has become unlogged since it was planned."""
    draft, caller = admission.draft, admission.request.access.caller
    if storing.may_store(draft.marks) or not storing.may_store(draft.plan.marks):
        return
    conversation = Conversation.pk_for(caller, draft.conversation)
    await admission.services.background.write(partial(retract, draft.id, conversation))
    await admission.uploads.keep_anew(FileOwner(caller.id, draft.conversation), draft.marks)


async def _keep_uploads_if_wanted(admission: Admission) -> bool:
    """Leave the message with its files only if a later turn can use them. Return whether it has them."""
    uploads, draft = admission.uploads, admission.draft
    if not uploads:
        return True
    # On a page, a message that was stopped before it had a plan can be retried.
    is_wanted = uploads.has_begun or draft.request.door.shows_conversation
    owner = FileOwner(draft.request.access.caller.id, draft.conversation)
    if is_wanted and not _is_turned_away(draft) and await uploads.keep(owner, draft.marks):
        return True
    await uploads.discard()
    return False


def _is_turned_away(draft: DecisionDraft) -> bool:
    """Return whether the message was refused, or ends in an error after which its client sends the files again."""
    if not draft.parts or draft.plan.invites_retry or any(part.calls for part in draft.parts):
        return False
    if draft.outcome is Outcome.UNAVAILABLE:
        return not (draft.response or draft.request.door.shows_conversation)
    return draft.plan.is_refused or all(part.outcome is Outcome.REFUSED for part in draft.parts)


def _rejection(admission: Admission) -> Rejected | None:
    draft = admission.draft
    if draft.secrets.failure:
        return draft.secrets.failure
    if draft.early_outcome is Outcome.FAILED and draft.ran_nothing:
        return Stopping() if admission.services.readiness.stopping else Unavailable(draft.early_reason)
    if not admission.named or draft.response:
        return None
    # A caller that names an agent is a program, which is better served by an error than by a notice.
    if draft.outcome is Outcome.UNAVAILABLE:
        return Unavailable(draft.parts[0].error, draft.parts[0].retry_after)
    if draft.outcome is Outcome.REFUSED:
        return Unpriced(draft.parts[0].error)
    return None
