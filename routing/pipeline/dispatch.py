"""The fourth step gets one part answered: by the hub, or by the chosen agent and those that it turns to."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from agents.base import FALLBACK
from agents.runtime.registered import RegisteredAgent
from routing.conversations.memory import ConversationMemory
from routing.errors import Conflict
from routing.gate import client_calls
from routing.models import Approval
from routing.models.outcome import Outcome
from routing.models.states import ApprovalStatus, CallStatus, GateVerdict
from routing.pipeline.admit import Admission
from routing.pipeline.chain import Chain
from routing.pipeline.consult import Consultations
from routing.pipeline.recall import Recollection
from routing.pipeline.reply_writer import ReplyWriter
from routing.request import notices
from routing.request.draft import PartDraft
from routing.request.events import Event, Routed
from routing.request.plan import Answer, Notice, PlannedPart


async def dispatch(
    admission: Admission, conversation: Recollection, part: PartDraft, emit: Callable[[Event], None]
) -> None:
    """Get the part answered. If its agent hands it over, that adds a part, which is dispatched in turn."""
    emit(Routed(part))
    writer = ReplyWriter(admission.draft, part, emit, admission.services.files)
    consultations = Consultations(admission, part)
    try:
        part.outcome = await _answer(admission, conversation, writer, consultations)
        handed = admission.draft.add_after(part, part.handed_to) if part.handed_to else None
    finally:
        await consultations.stop()
    _tell_of_accounts(writer)
    if handed:
        await dispatch(admission, conversation, handed, emit)


def _tell_of_accounts(writer: ReplyWriter) -> None:
    """Say why a call lacked an account, with the link to connect one. An agent is not trusted to pass that on."""
    part = writer.part
    calls = [call for each in (part, *part.consultations) for call in each.calls]
    if part.planned.follows:
        calls.append(part.planned.follows.call)
    lacking = [call for call in calls if call.verdict in (GateVerdict.NOT_CONNECTED, GateVerdict.NO_PERSON)]
    for call in {call.server: call for call in lacking}.values():
        if call.verdict == GateVerdict.NOT_CONNECTED:
            writer.say_paragraph(part.agent or FALLBACK, notices.needs_account(call))
        elif not (call.error and call.error in part.response):
            writer.say_paragraph(part.agent or FALLBACK, notices.needs_person(call))


async def _answer(
    admission: Admission, conversation: Recollection, writer: ReplyWriter, consultations: Consultations
) -> Outcome:
    part = writer.part
    planned = await _settle_waiting_calls(admission, part)
    if planned.follows:
        call = planned.follows.call
        if call.status == CallStatus.CONFIRMED and not planned.notice:
            planned = replace(planned, text=await _consult_after_yes(admission, planned.follows, writer, consultations))
        part.files += [file for file in call.files if file not in part.files]
        part.marks = part.marks.join(admission.snapshot.marks_of(call))
        part.inferred = call.was_inferred and call.status != CallStatus.SUCCEEDED
    if planned.results:
        await _record_results(admission, planned)
    if planned.notice:
        return writer.end(planned.notice.outcome, FALLBACK, planned.notice.text)
    if part.forwarded_calls:  # the reply to a yes is the call itself
        part.agent, part.inferred = planned.intent.agent, False
        return Outcome.ANSWERED
    memory_for = partial(_memory_for, admission, conversation, planned)
    return await Chain(admission, planned, writer, memory_for, consultations.start).answer()


async def _memory_for(
    admission: Admission, conversation: Recollection, planned: PlannedPart, agent: RegisteredAgent
) -> ConversationMemory:
    """To go on with its task after a yes or a client's result, an agent needs what its earlier calls returned."""
    if admission.snapshot.takes_turns(agent.name):  # the wait comes before its breaker and its timeout
        await conversation.place.wait_for_earlier_turns()
    if agent.kind.calls_model and (planned.follows or planned.results):
        answered = [call for part in admission.draft.plan.parts for call in part.results]
        return await conversation.to_go_on(agent.name, answered)
    if planned.follows and conversation.place.latest.history:
        return await conversation.as_stored()
    return await conversation.now()


async def _consult_after_yes(
    admission: Admission, approval: Approval, writer: ReplyWriter, consultations: Consultations
) -> str:
    """Make the consultation that has waited, and return what its agent is told of it."""
    writer.show(approval.call)
    await admission.services.gate.consult_after_yes(approval.call, admission.draft.secrets, consultations.start)
    writer.show(approval.call)
    return notices.told_to_agent(approval)


async def _record_results(admission: Admission, planned: PlannedPart) -> None:
    for call in planned.results:
        call.marks = call.marks.join(planned.marks)
    await admission.services.background.write(partial(client_calls.record_results, planned.results))


async def _settle_waiting_calls(admission: Admission, part: PartDraft) -> PlannedPart:
    """Do what the message says about a waiting call, if it says anything. Return what is then left to do."""
    planned = part.planned
    if not (planned.answer or planned.withdraws):
        return planned
    part.agent_acted = True  # a yes takes effect even if this request is stopped, so there is nothing to retry
    if planned.answer:
        return await _take_answer(admission, part, planned.answer)
    withdrawn = await admission.services.approvals.drop(planned.withdraws, "withdrawn by the asker")
    return _with_notice(planned, notices.withdrawn(withdrawn) or notices.TOO_LATE)


async def _take_answer(admission: Admission, part: PartDraft, answer: Answer) -> PlannedPart:
    approvals, caller = admission.services.approvals, admission.request.access.caller
    planned, approval = part.planned, answer.approval
    try:
        if not answer.is_yes:
            await approvals.reject(approval, caller.user or caller.name)
            return _with_notice(planned, notices.declined(approval.call))
        part.calls.append(approval.call)
        await approvals.confirm(approval, caller.user or caller.name)
    except Conflict as conflict:
        part.calls.clear()
        return _with_notice(planned, str(conflict))
    admission.draft.secrets.adopt(approval.call.secrets)
    if approval.status == ApprovalStatus.PENDING:
        part.inferred = False
        return _with_notice(planned, notices.awaiting_approval([approval.call]), Outcome.AWAITING_APPROVAL)
    if approval.call.status == CallStatus.FORWARDED:
        if admission.request.client_tools:
            return replace(planned, answer=None)
        return _with_notice(planned, notices.for_another_client(approval.call))
    if approval.call.agent not in admission.snapshot.registered_agents:
        return _with_notice(planned, notices.result_of(approval))
    planned = replace(planned, answer=None, follows=approval, text=notices.told_to_agent(approval))
    if admission.over_limit:
        return _with_notice(planned, notices.cannot_carry_on(approval, str(admission.over_limit)), Outcome.LIMITED)
    return planned


def _with_notice(planned: PlannedPart, text: str, outcome: Outcome = Outcome.ANSWERED) -> PlannedPart:
    return replace(planned, answer=None, withdraws=(), notice=Notice(text, outcome))
