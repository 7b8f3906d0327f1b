"""Gets one part of a message answered: by the chosen agent, or else down its chain of stand-ins."""

from agents.base import FALLBACK
from agents.errors import AgentError, Fault, Refusal, Unconfigured
from agents.runtime.registered import RegisteredAgent
from agents.support.text import storable
from routing.classify.intent import Stage
from routing.config.snapshot import Snapshot
from routing.conversations.place import ConversationPlace
from routing.models.outcome import Outcome
from routing.models.states import BreakerStatus
from routing.pipeline import notices
from routing.pipeline.attempt import Attempt, DispatchServices
from routing.pipeline.file_routing import refused_by
from routing.pipeline.reply_writer import ReplyWriter

# Why each agent of the chain did not answer. None for one that was skipped.
Failures = dict[str, AgentError | None]


class Dispatch:
    def __init__(
        self, services: DispatchServices, snapshot: Snapshot, place: ConversationPlace, writer: ReplyWriter
    ) -> None:
        self._services = services
        self._snapshot = snapshot
        self._place = place
        self._writer = writer
        self._part = writer.part
        self._request = writer.draft.request

    async def run(self) -> None:
        if self._part.notice:
            self._writer.end(self._part.outcome, FALLBACK, self._part.notice)
            return
        if self._is_unpriced(self._part.intent.agent):
            self._refuse_as_unpriced()
            return
        failures: Failures = {}
        for agent in self._snapshot.chain(self._part.intent.agent):
            if self._snapshot.takes_turns(agent.name):  # before its breaker and its timeout
                await self._place.wait_for_earlier_turns()
            attempt = Attempt(self._services, self._snapshot, self._place.memory, self._writer, agent)
            try:
                if await attempt.run(self._why_barred(agent)):
                    self._answered(agent)
                    return
                failures[agent.name] = None
            except Refusal as refusal:
                ran = notices.already_ran([call.tool for call in self._part.calls if call.acted])
                self._writer.end(Outcome.REFUSED, agent.name, storable(str(refusal)) + ran)
                return
            except AgentError as error:
                if self._ends_here(agent, error):
                    return
                failures[agent.name] = error
        # A call that was confirmed has run, and now its agent is not there to say so.
        if any(call.acted for call in self._part.calls):
            self._writer.end(Outcome.FAILED, FALLBACK, notices.may_have_acted(self._part.intent.agent))
        else:
            self._give_up(failures)

    def _is_unpriced(self, agent: str) -> bool:
        model = self._snapshot.models_without_price.get(agent)
        return self._services.unpriced.includes(agent, model) and bool(self._request.access.budgets)

    def _refuse_as_unpriced(self) -> None:
        part = self._part
        notice = notices.unpriced(part.intent.agent)
        if part.approval:
            self._writer.end(Outcome.LIMITED, FALLBACK, notices.cannot_carry_on(part.approval, notice))
        elif part.intent.stage is Stage.NAMED:  # the caller gets an error and not a reply
            part.outcome = Outcome.REFUSED
            part.error = notice
        else:
            self._writer.end(Outcome.REFUSED, FALLBACK, notice)

    def _why_barred(self, agent: RegisteredAgent) -> str:
        if not self._request.access.reaches(agent.name):
            return "this caller may not use it"
        if self._part.approval and self._part.private_to and agent.name != self._part.intent.agent:
            return "the result of a private agent's call is not shown to a stand-in"
        if agent.name != self._part.intent.agent:
            return self._why_no_stand_in(agent)
        return "" if agent.spec.enabled else "it is disabled"

    def _why_no_stand_in(self, agent: RegisteredAgent) -> str:
        chosen, files = self._snapshot.registered_agents[self._part.intent.agent], self._request.files
        if set(refused_by(agent.spec, files)) - set(refused_by(chosen.spec, files)):
            return "it does not accept the message's files"
        if self._is_unpriced(agent.name):
            return "it has no price, and this caller has a budget"
        if self._request.continues and not agent.can_continue:
            return "it cannot continue a reply"
        return "" if agent.spec.enabled else "it is disabled"

    def _answered(self, agent: RegisteredAgent) -> None:
        part = self._part
        self._writer.tell_of_files(agent.name)
        if part.approvals:
            part.outcome = Outcome.AWAITING_APPROVAL
            self._writer.say_paragraph(agent.name, notices.waiting(part.waiting_calls))
        elif agent.name != part.intent.agent:
            part.outcome = Outcome.REROUTED
        elif agent.name == FALLBACK and part.intent.stage is not Stage.NAMED:
            part.outcome = Outcome.UNMATCHED
        else:
            part.outcome = Outcome.ANSWERED

    def _ends_here(self, agent: RegisteredAgent, error: AgentError) -> bool:
        """Once an agent has said or done something, no stand-in may take over."""
        part = self._part
        if part.approvals:
            self._answered(agent)
        elif part.pieces and error.fault is Fault.TRUNCATED:
            self._answered(agent)
            self._writer.end(part.outcome, agent.name, notices.TRUNCATED)
        elif part.agent_acted or any(call.acted for call in part.calls):
            self._writer.end(Outcome.FAILED, FALLBACK, notices.may_have_acted(agent.name))
        elif part.pieces:
            self._writer.end(Outcome.FAILED, agent.name, notices.CUT_OFF)
        else:
            return False
        return True

    def _give_up(self, failures: Failures) -> None:
        """The chosen agent's own trouble is the one to report, whatever became of its stand-ins."""
        chosen = self._part.intent.agent
        error = failures[chosen]
        fault = error.fault if error else None
        needs_operator = self._needs_operator(chosen, fault)
        if isinstance(error, Unconfigured):
            self._writer.end(Outcome.UNCONFIGURED, FALLBACK, notices.unconfigured(chosen, error.setting))
        elif fault is Fault.TOO_LONG and not needs_operator:
            self._writer.end(Outcome.REFUSED, FALLBACK, notices.TOO_LONG)
        elif fault in (Fault.REJECTED, Fault.TRUNCATED) and self._request.parameters and not needs_operator:
            self._writer.end(Outcome.REFUSED, FALLBACK, notices.BAD_PARAMETERS)
        else:
            self._part.retry_after = self._shortest_wait(failures)
            self._say_unavailable(chosen, fault, needs_operator=needs_operator)

    def _say_unavailable(self, chosen: str, fault: Fault | None, *, needs_operator: bool) -> None:
        if self._part.intent.stage is Stage.NAMED:  # the caller gets an error and not a reply
            when = "until an operator sees to it" if needs_operator else "right now"
            self._part.outcome = Outcome.UNAVAILABLE
            self._part.error = f"{chosen} can't answer {when}."
        elif needs_operator:
            self._writer.end(Outcome.UNAVAILABLE, FALLBACK, notices.needs_operator(chosen))
        elif fault and fault.is_ambiguous:
            self._writer.end(Outcome.UNAVAILABLE, FALLBACK, notices.rejected(chosen))
        else:
            self._writer.end(Outcome.UNAVAILABLE, FALLBACK, notices.unavailable(chosen))

    def _needs_operator(self, agent: str, fault: Fault | None) -> bool:
        """Whether waiting will not help. With no `fault`, the agent was skipped."""
        if fault and not fault.is_ambiguous:
            return fault.is_permanent
        forced_open = self._services.breakers.state(agent).status is BreakerStatus.FORCED_OPEN
        return forced_open or self._services.call_health.is_permanently_down(agent)

    def _shortest_wait(self, failures: Failures) -> int:
        """Seconds until the chosen agent, or a stand-in that could really answer, is worth trying again."""
        waits = []
        for name, error in failures.items():
            is_stand_in = name != self._part.intent.agent
            is_no_use = self._why_barred(self._snapshot.registered_agents[name]) or (error and not error.fault.counts)
            if not (is_stand_in and is_no_use):
                asked_for = round(error.retry_after) if error else 0
                waits.append(max(self._services.breakers.wait(name), asked_for))
        return min(waits)
