"""A part goes to its chosen agent and then down that one's stand-ins, until one answers or nobody may take over."""

from collections.abc import Awaitable, Callable, Iterator

from agents.base import FALLBACK
from agents.errors import AgentError, Fault, ProviderRefusal, Refusal, Unconfigured
from agents.runtime.registered import RegisteredAgent
from agents.support import database
from agents.support.text import storable
from routing.access.accounts import current_access
from routing.access.rights import Access
from routing.classify.intent import Stage
from routing.config import colleagues
from routing.conversations.memory import ConversationMemory
from routing.gate.judge import StartConsultation
from routing.marks import showing
from routing.models.outcome import Outcome
from routing.models.states import BreakerStatus
from routing.pipeline import hand_over
from routing.pipeline.admit import Admission
from routing.pipeline.attempt import Attempt
from routing.pipeline.briefing import Briefing
from routing.pipeline.file_routing import takes_fewer
from routing.pipeline.record import withhold_if_unlogged
from routing.pipeline.reply_writer import ReplyWriter
from routing.request import notices
from routing.request.plan import PlannedPart

# Why each agent of the chain did not answer. None for one that was skipped.
Failures = dict[str, AgentError | None]
# It returns the conversation as it is when that agent's turn has come.
MemoryFor = Callable[[RegisteredAgent], Awaitable[ConversationMemory]]


class Chain:
    def __init__(
        self,
        admission: Admission,
        planned: PlannedPart,
        writer: ReplyWriter,
        memory_for: MemoryFor,
        start_consultation: StartConsultation | None = None,
    ) -> None:
        self._admission = admission
        self._memory_for = memory_for
        self._start_consultation = start_consultation
        self._planned = planned
        self._writer = writer
        self._services = admission.services
        self._snapshot = admission.snapshot
        self._request = admission.request
        self._access: Access | None = admission.request.access
        self._part = writer.part
        self._chosen = planned.intent.agent

    async def answer(self) -> Outcome:
        if self._is_unpriced(self._chosen):
            return self._refuse_as_unpriced()
        if self._planned.intent.stage is Stage.HAND_OVER:
            await withhold_if_unlogged(self._admission)
        if self._planned.intent.stage in (Stage.HAND_OVER, Stage.CONSULT) and self._request.access.revocable:
            # The turn that led here may have been long, and the caller may have lost agents meanwhile.
            self._access = await database.run_with_timeout(current_access, self._request.access.caller)
        failures: Failures = {}
        for agent in self._agents():
            try:
                if await self._attempt(agent):
                    return self._answered(agent)
                failures[agent.name] = None
            except Refusal as refusal:
                if agent.is_candidate and isinstance(refusal, ProviderRefusal) and self._part.is_untouched:
                    continue  # its provider may refuse it every message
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

    def _agents(self) -> Iterator[RegisteredAgent]:
        """Yield the chain, with each candidate that the conversation has drawn ahead of its agent."""
        for agent in self._snapshot.chain(self._chosen):
            if self._candidate_on_offer(agent):
                candidate = self._snapshot.candidate_for(agent, self._admission.draft.drawn_by)
                if candidate:
                    yield candidate
            yield agent

    def _candidate_on_offer(self, agent: RegisteredAgent) -> RegisteredAgent | None:
        """Return the agent's candidate if nothing but the draw decides whether this request gets it."""
        if not agent.candidate or agent.name not in self._services.config.rolling_out:
            return None
        if self._services.breakers.state(agent.name).status is not BreakerStatus.CLOSED:
            return None
        return None if self._is_unpriced(agent.candidate.priced_as) else agent.candidate

    async def _attempt(self, agent: RegisteredAgent) -> bool:
        briefing = Briefing(self._admission, await self._memory_for(agent), self._planned, self._part, agent)
        candidate = self._candidate_on_offer(agent)
        try:
            return await Attempt(briefing, self._writer, self._start_consultation).run(self._why_barred(agent))
        finally:
            if candidate:
                self._part.attempts[-1].compared_with = candidate.version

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
        if not (self._access and self._access.reaches(agent.name)):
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
        if takes_fewer(agent.spec, chosen.spec, files):
            return "it does not accept the message's files"
        if self._is_unpriced(agent.name):
            return "it has no price, and this caller has a budget"
        if self._request.continues and not agent.can_continue:
            return "it cannot continue a reply"
        if self._planned.intent.stage is Stage.HAND_OVER:
            return hand_over.why_not_receive(agent.spec, self._planned.came_from, self._planned.marks)
        if self._planned.intent.stage is Stage.CONSULT:
            return "a question goes to no remote stand-in" if agent.remote else colleagues.why_not_consulted(agent.spec)
        return ""

    def _answered(self, agent: RegisteredAgent) -> Outcome:
        self._part.agent = agent.name
        self._writer.tell_of_files(agent.name)
        if self._part.approvals:
            notice = notices.waiting(self._part.waiting_calls, has_cards=self._request.door.shows_conversation)
            self._writer.say_paragraph(agent.name, notice)
            return Outcome.AWAITING_APPROVAL
        if self._part.handed_to:
            return Outcome.HANDED_OVER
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
