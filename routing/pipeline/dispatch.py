"""The fourth step gets one part answered: by the hub, by the chosen agent, or else down its chain of stand-ins."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from agents.base import FALLBACK
from agents.errors import AgentError, Fault, Refusal, Unconfigured
from agents.runtime.registered import RegisteredAgent
from agents.support.text import storable
from routing.classify.intent import Stage
from routing.conversations.memory import ConversationMemory
from routing.errors import Conflict
from routing.gate import client_calls
from routing.marks import showing
from routing.models.outcome import Outcome
from routing.models.states import ApprovalStatus, BreakerStatus, CallStatus
from routing.pipeline.admit import Admission
from routing.pipeline.attempt import Attempt
from routing.pipeline.briefing import Briefing
from routing.pipeline.file_routing import refused_by
from routing.pipeline.recall import Recollection
from routing.pipeline.reply_writer import ReplyWriter
from routing.request import notices
from routing.request.draft import PartDraft
from routing.request.events import Event, Routed
from routing.request.plan import Answer, Notice, PlannedPart

# Why each agent of the chain did not answer. None for one that was skipped.
Failures = dict[str, AgentError | None]


async def dispatch(
    admission: Admission, conversation: Recollection, part: PartDraft, emit: Callable[[Event], None]
) -> Outcome:
    emit(Routed(part))
    writer = ReplyWriter(admission.draft, part, emit, admission.services.files)
    planned = await _settle_waiting_calls(admission, part)
    if planned.follows:
        call = planned.follows.call
        part.files += call.files
        part.marks = part.marks.join(admission.snapshot.marks_of(call))
        part.inferred = bool(call.route and call.route.inferred) and call.status != CallStatus.SUCCEEDED
    if planned.results:
        await _record_results(admission, planned)
    if planned.notice:
        return writer.end(planned.notice.outcome, FALLBACK, planned.notice.text)
    if part.forwarded_calls:  # the reply to a yes is the call itself
        part.agent, part.inferred = planned.intent.agent, False
        return Outcome.ANSWERED
    return await Chain(admission, conversation, planned, writer).answer()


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


class Chain:
    """This tries the chosen agent and then its stand-ins, until one answers or nobody else may take over."""

    def __init__(
        self, admission: Admission, conversation: Recollection, planned: PlannedPart, writer: ReplyWriter
    ) -> None:
        self._admission = admission
        self._conversation = conversation
        self._planned = planned
        self._writer = writer
        self._services = admission.services
        self._snapshot = admission.snapshot
        self._request = admission.request
        self._part = writer.part
        self._chosen = planned.intent.agent

    async def answer(self) -> Outcome:
        if self._is_unpriced(self._chosen):
            return self._refuse_as_unpriced()
        failures: Failures = {}
        for agent in self._snapshot.chain(self._chosen):
            try:
                if await self._attempt(agent):
                    return self._answered(agent)
                failures[agent.name] = None
            except Refusal as refusal:
                ran = notices.already_ran([call.tool for call in self._part.calls if call.acted])
                return self._writer.end(Outcome.REFUSED, agent.name, storable(str(refusal)) + ran)
            except AgentError as error:
                outcome = self._end_despite(agent, error)
                if outcome:
                    return outcome
                failures[agent.name] = error
        # A call that was confirmed has run, and now its agent is not there to say so.
        if any(call.acted for call in self._part.calls):
            return self._writer.end(Outcome.FAILED, FALLBACK, notices.may_have_acted(self._chosen))
        return self._give_up(failures)

    async def _attempt(self, agent: RegisteredAgent) -> bool:
        conversation = self._conversation
        if self._snapshot.takes_turns(agent.name):  # the wait comes before its breaker and its timeout
            await conversation.place.wait_for_earlier_turns()
        briefing = Briefing(self._admission, await self._memory_for(agent), self._planned, self._part, agent)
        return await Attempt(briefing, self._writer).run(self._why_barred(agent))

    async def _memory_for(self, agent: RegisteredAgent) -> ConversationMemory:
        """To go on with its task after a yes or a client's result, an agent needs what its earlier calls returned."""
        conversation, planned = self._conversation, self._planned
        if agent.kind.calls_model and (planned.follows or planned.results):
            answered = [call for part in self._admission.draft.plan.parts for call in part.results]
            return await conversation.to_go_on(agent.name, answered)
        if planned.follows and conversation.place.latest.history:
            return await conversation.as_stored()
        return await conversation.now()

    def _is_unpriced(self, agent: str) -> bool:
        model = self._snapshot.models_without_price.get(agent)
        return self._services.unpriced.includes(agent, model) and bool(self._request.access.budgets)

    def _refuse_as_unpriced(self) -> Outcome:
        notice = notices.unpriced(self._chosen)
        if self._planned.follows:
            return self._writer.end(Outcome.LIMITED, FALLBACK, notices.cannot_carry_on(self._planned.follows, notice))
        if self._planned.intent.stage is Stage.NAMED:  # the caller gets an error and not a reply
            self._part.error = notice
            return Outcome.REFUSED
        return self._writer.end(Outcome.REFUSED, FALLBACK, notice)

    def _why_barred(self, agent: RegisteredAgent) -> str:
        if not self._request.access.reaches(agent.name):
            return "this caller may not use it"
        if self._request.brings_only_results and not agent.kind.calls_model:
            return "it cannot go on from a tool's result"
        if agent.name != self._chosen and (reason := self._why_no_stand_in(agent)):
            return reason
        return "" if agent.spec.enabled else "it is disabled"

    def _why_no_stand_in(self, agent: RegisteredAgent) -> str:
        chosen, files = self._snapshot.registered_agents[self._chosen], self._request.files
        if (self._planned.follows or self._planned.results) and not showing.may_see(agent.name, self._planned.marks):
            return "the result of a private agent's call is not shown to a stand-in"
        if set(refused_by(agent.spec, files)) - set(refused_by(chosen.spec, files)):
            return "it does not accept the message's files"
        if self._is_unpriced(agent.name):
            return "it has no price, and this caller has a budget"
        if self._request.continues and not agent.can_continue:
            return "it cannot continue a reply"
        return ""

    def _answered(self, agent: RegisteredAgent) -> Outcome:
        self._part.agent = agent.name
        self._writer.tell_of_files(agent.name)
        if self._part.approvals:
            notice = notices.waiting(self._part.waiting_calls, has_cards=self._request.door.shows_conversation)
            self._writer.say_paragraph(agent.name, notice)
            return Outcome.AWAITING_APPROVAL
        if agent.name != self._chosen:
            return Outcome.REROUTED
        if agent.name == FALLBACK and self._planned.intent.stage is not Stage.NAMED:
            return Outcome.UNMATCHED
        return Outcome.ANSWERED

    def _end_despite(self, agent: RegisteredAgent, error: AgentError) -> Outcome | None:
        """End the part if the agent has said or done something, after which no stand-in may take over."""
        part = self._part
        if part.approvals or part.forwarded_calls:
            return self._answered(agent)
        if part.pieces and error.fault is Fault.TRUNCATED:
            return self._writer.end(self._answered(agent), agent.name, notices.TRUNCATED)
        if part.has_acted:
            return self._writer.end(Outcome.FAILED, FALLBACK, notices.may_have_acted(agent.name))
        if part.pieces:
            return self._writer.end(Outcome.FAILED, agent.name, notices.CUT_OFF)
        return None

    def _give_up(self, failures: Failures) -> Outcome:
        """Report the chosen agent's own trouble, whatever became of its stand-ins."""
        error = failures[self._chosen]
        fault = error.fault if error else None
        needs_operator = self._needs_operator(fault)
        if isinstance(error, Unconfigured):
            return self._writer.end(Outcome.UNCONFIGURED, FALLBACK, notices.unconfigured(self._chosen, error.setting))
        if fault is Fault.TOO_LONG and not needs_operator:
            return self._writer.end(Outcome.REFUSED, FALLBACK, notices.TOO_LONG)
        if fault in (Fault.REJECTED, Fault.TRUNCATED) and self._request.parameters and not needs_operator:
            return self._writer.end(Outcome.REFUSED, FALLBACK, notices.BAD_PARAMETERS)
        self._part.retry_after = self._shortest_wait(failures)
        return self._say_unavailable(fault, needs_operator=needs_operator)

    def _say_unavailable(self, fault: Fault | None, *, needs_operator: bool) -> Outcome:
        if self._planned.intent.stage is Stage.NAMED:  # the caller gets an error and not a reply
            when = "until an operator sees to it" if needs_operator else "right now"
            self._part.error = f"{self._chosen} can't answer {when}."
            return Outcome.UNAVAILABLE
        if needs_operator:
            notice = notices.needs_operator(self._chosen)
        elif fault and fault.is_ambiguous:
            notice = notices.rejected(self._chosen)
        else:
            notice = notices.unavailable(self._chosen)
        return self._writer.end(Outcome.UNAVAILABLE, FALLBACK, notice)

    def _needs_operator(self, fault: Fault | None) -> bool:
        """Return whether waiting will not help the chosen agent. With no `fault`, it was skipped."""
        if fault and not fault.is_ambiguous:
            return fault.is_permanent
        forced_open = self._services.breakers.state(self._chosen).status is BreakerStatus.FORCED_OPEN
        return forced_open or self._services.call_health.is_permanently_down(self._chosen)

    def _shortest_wait(self, failures: Failures) -> int:
        """Return the seconds until the chosen agent, or a stand-in that could really answer, is worth another try."""
        waits = []
        for name, error in failures.items():
            is_no_use = self._why_barred(self._snapshot.registered_agents[name]) or (error and not error.fault.counts)
            if name == self._chosen or not is_no_use:
                asked_for = round(error.retry_after) if error else 0
                waits.append(max(self._services.breakers.wait(name), asked_for))
        return min(waits)
