"""Chooses the agents for a request: asks the router, with all that the request and its conversation can tell it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from agents.base import FALLBACK
from agents.runtime.registered import RegisteredAgent
from routing.access.rights import NO_ACCESS
from routing.classify.earlier_turns import EarlierTurns
from routing.classify.effort import Effort
from routing.classify.intent import Intent, RouterCall, RoutingQuery, Stage
from routing.config.snapshot import Snapshot
from routing.conversations.memory import ConversationMemory
from routing.conversations.place import ConversationPlace
from routing.models.outcome import Outcome
from routing.pipeline import notices
from routing.pipeline.disabled_agents import past_disabled
from routing.pipeline.draft import DecisionDraft
from routing.pipeline.file_routing import explain_files, route_with_files
from routing.pipeline.request import HubRequest


@dataclass(frozen=True)
class AgentChoice:
    request: HubRequest
    snapshot: Snapshot
    named: RegisteredAgent | None
    earlier_turns: EarlierTurns
    classify: Callable[[RoutingQuery], Awaitable[list[Intent]]]
    effort: Effort = field(default_factory=Effort)

    async def divide(self, draft: DecisionDraft, place: ConversationPlace) -> None:
        """A message that has to wait for an earlier one is routed again, in the light of that one's reply."""
        request, snapshot = self.request, self.snapshot
        intents = await self.intents(place.memory, draft.router_call)
        must_wait = request.retry_of or any(snapshot.takes_turns(intent.agent) for intent in intents)
        if must_wait and await place.wait_for_earlier_turns():
            draft.previous = place.memory.previous
            intents = await self.intents(place.memory, draft.router_call)
        draft.divide(intents)
        if not request.access.has_allowance:
            draft.refuse(NO_ACCESS)
        elif request.approval and draft.over_limit:
            draft.refuse(notices.cannot_carry_on(request.approval, draft.over_limit), Outcome.LIMITED)
        elif request.retry_of and request.retry_of != place.memory.newest_decision:
            draft.refuse(notices.ALREADY_RETRIED)
        elif request.continues and not snapshot.registered_agents[intents[0].agent].can_continue:
            draft.refuse(notices.NOTHING_TO_CONTINUE)
        elif request.files:
            explain_files(draft, snapshot)

    async def intents(self, memory: ConversationMemory, call: RouterCall) -> list[Intent]:
        request, snapshot = self.request, self.snapshot
        query = RoutingQuery(
            request.message,
            agents=snapshot.choices_for(request.access),
            acting=snapshot.acting,
            named=self.named.name if self.named else "",
            previous=memory.previous,
            history=memory.history,
            router_call=call,
            owner=request.access.caller.id,
            logged=not (snapshot.unlogged or memory.has_unlogged),
            effort=self.effort,
        )
        if request.history and not (self.named or memory.previous):
            query = replace(query, previous=await self.earlier_turns.previous_agent(query))
        if self.named or not (request.continues or request.files):
            intents = await self.classify(query)
        elif request.continues:
            intents = [_last_speaker(query)]
        else:
            intents = await route_with_files(query, request.files, self.classify)
        if memory.awaits_confirmation and intents[0].stage is Stage.FOLLOW_UP:
            intents[0] = replace(intents[0], inferred=True)  # or any answer but a yes would have the agent act
        return [past_disabled(intent, snapshot, request.access) for intent in intents]


def _last_speaker(query: RoutingQuery) -> Intent:
    agent = FALLBACK
    if query.previous and query.previous.agent in query.agents:
        agent = query.previous.agent
    return Intent(agent, 1.0, Stage.FOLLOW_UP, "The caller asked for more of the last reply.")
