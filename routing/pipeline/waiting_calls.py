"""A message may answer, withdraw or drop the calls that wait in its conversation, and may be owed news of them."""

import uuid
from dataclasses import replace

from agents.base import Message
from agents.marks import UNMARKED, Marks
from agents.support import database
from routing.classify.intent import Intent, Stage
from routing.conversations.fingerprints import last_fingerprint
from routing.conversations.memory import ConversationMemory
from routing.gate import approval_store
from routing.models import Approval, Exchange
from routing.models.outcome import Outcome
from routing.models.records import Aside
from routing.models.states import CallStatus, Effect
from routing.pipeline.admit import Admission
from routing.pipeline.answer_words import may_take_back, takes_back, yes_or_no
from routing.pipeline.recall import Recollection
from routing.request import notices
from routing.request.plan import Answer, Plan, PlannedPart
from routing.request.request import HubRequest


async def read_answer(admission: Admission, conversation: Recollection) -> PlannedPart | None:
    """Return the message's one part, if all that it does is confirm, decline or withdraw what was just shown."""
    request, arrival = admission.request, conversation.place.on_arrival
    # An answer goes to no agent, and so neither would its files.
    if arrival.is_new or request.follows or request.retry_of or request.files or request.results:
        return None
    is_yes = yes_or_no(request.message)
    if is_yes is None and not may_take_back(request.message):
        return None
    await conversation.place.wait_for_earlier_turns()
    shown = _just_shown(request, arrival)
    to_confirm = [each for each in shown if each.effect == Effect.CONFIRM]
    if is_yes is not None and to_confirm:
        part = _part_about(admission, to_confirm[-1:], "The message answers a request for confirmation.")
        return replace(part, answer=Answer(to_confirm[-1], is_yes))
    withdrawn = [each for each in shown if takes_back(request.message, each.call)]
    if is_yes is False:
        withdrawn = shown[-1:]
    if not withdrawn:
        return None
    return replace(_part_about(admission, withdrawn, "The message withdraws a waiting call."), withdraws=withdrawn)


async def catch_up(admission: Admission, conversation: Recollection, plan: Plan) -> Plan:
    """Drop the confirmations that the message leaves unanswered, and open the plan with those and with any news."""
    request, snapshot = admission.request, admission.snapshot
    first = plan.parts[0]
    answered = [first.answer.approval] if first.answer else first.withdraws
    dropped = await _drop_unconfirmed(admission, conversation.place.latest, {each.pk for each in answered})
    news = await _take_news(request, conversation)

    opening, told = list(plan.opening), []
    for each in news:
        reply = await admission.services.held.find(each.follow_on, each.reply)
        aside = Aside(text=notices.news(each, reply, dropped), marks=_marks_of_news(admission, conversation, each))
        opening.append(aside)
        if request.history is not None:  # the stored history has that reply already
            told.append(Message("assistant", aside.text, each.call.agent, marks=aside.marks))
    if request.wants_text:
        for each in dropped:
            opening.append(Aside(text=notices.not_confirmed(each.call), marks=snapshot.marks_of(each.call)))
    settled = frozenset(each.pk for each in (*answered, *dropped))
    return replace(plan, opening=opening, news=news, told=told, settled=settled)


def _marks_of_news(admission: Admission, conversation: Recollection, approval: Approval) -> Marks:
    """Return the marks of a call's result, and the sources of all that its agent has read in carrying on."""
    marks = admission.snapshot.marks_of(approval.call)
    for exchange in conversation.place.latest.exchanges:
        if exchange.decision == approval.follow_on:
            return marks.join(*(part.marks.only_sources() for part in exchange.parts))
    return marks.join(Marks.from_source(approval.call.agent)) if approval.reply else marks


def _just_shown(request: HubRequest, arrival: ConversationMemory) -> list[Approval]:
    """Return the waiting calls of the reply that the sender had before them, and none that has come up since."""
    if not arrival.newest or not _has_seen(request, arrival.newest):
        return []
    asking = [part for part in arrival.newest.parts if part.outcome == Outcome.AWAITING_APPROVAL]
    shown = [uuid.UUID(call.id) for part in asking for call in part.calls if call.status == CallStatus.WAITING]
    waiting = {each.pk: each for each in arrival.pending}
    return [waiting[pk] for pk in dict.fromkeys(shown) if pk in waiting]


def _has_seen(request: HubRequest, exchange: Exchange) -> bool:
    if not exchange.is_from_client:
        return request.door.shows_conversation
    if request.history is None:
        return True
    # A client with its own history may have gone back.
    return exchange.fingerprint == last_fingerprint(request.access.caller, request.history)


def _part_about(admission: Admission, approvals: list[Approval], reason: str) -> PlannedPart:
    call = approvals[-1].call
    intent = Intent(call.agent, 1.0, Stage.FOLLOW_UP, reason, inferred=call.was_inferred)
    marks = UNMARKED.join(*(admission.snapshot.marks_of(each.call) for each in approvals))
    return PlannedPart(intent, admission.request.message, marks, call.agent_id)


async def _drop_unconfirmed(
    admission: Admission, memory: ConversationMemory, answered: set[uuid.UUID]
) -> list[Approval]:
    """Drop them, since a confirmation lasts until the next message, whatever that says."""
    if admission.request.follows:
        return []
    unconfirmed = [each for each in memory.pending if each.effect == Effect.CONFIRM and each.pk not in answered]
    return await admission.services.approvals.drop(unconfirmed, "the user did not confirm it")


async def _take_news(request: HubRequest, conversation: Recollection) -> list[Approval]:
    """Return the results that the client has not seen, which no other request will now tell."""
    if not (request.hears_news and conversation.place.latest.untold):
        return []
    memory = await conversation.in_turn()  # one of the earlier turns may be the agent's report
    return await database.run_with_timeout(approval_store.take_untold, list(memory.untold))
