"""The router chooses a request's agents, from all that the request and its conversation can tell it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.runtime.registered import RegisteredAgent
from routing.classify import router
from routing.classify.earlier_turns import EarlierTurns
from routing.classify.intent import Intent, PreviousAgent, RouterCall, RoutingQuery, Stage
from routing.config.snapshot import Snapshot
from routing.conversations.memory import ConversationMemory
from routing.pipeline.file_routing import Classify, route_with_files
from routing.pipeline.open_questions import AnswerRouter, OpenQuestion, open_questions
from routing.request.request import HubRequest
from routing.runtime.services import Services


@dataclass(frozen=True)
class AgentChoice:
    services: Services
    request: HubRequest
    snapshot: Snapshot
    named: RegisteredAgent | None
    earlier_turns: EarlierTurns

    async def intents(self, memory: ConversationMemory, call: RouterCall) -> list[Intent]:
        request, snapshot = self.request, self.snapshot
        question = next(iter(open_questions(memory, snapshot, request)), None)
        query = RoutingQuery(
            request.message,
            agents=self._choices(memory.previous, question),
            acting=snapshot.acting,
            named=self.named.name if self.named else "",
            previous=memory.previous,
            history=memory.history,
            unconfirmed=memory.unconfirmed_agents,
            router_call=call,
            owner=request.access.caller.id,
            marks=snapshot.unrouted_marks.join(memory.marks),
        )
        if (request.history or request.earlier) and not (self.named or memory.previous):
            query = replace(query, previous=await self.earlier_turns.previous_agent(query))
        classify: Classify = self._classify
        if question and not self.named:
            threads = self.services.classify_threads
            classify = AnswerRouter(question, self._classify, self.earlier_turns.classifier, threads).intents
        if self.named or not (request.continues or request.files):
            intents = await classify(query)
        elif request.continues:
            intents = [_last_speaker(query)]
        else:
            intents = await route_with_files(query, request.files, classify)
        return [snapshot.past_disabled(intent, request.access) for intent in intents]

    def _choices(self, previous: PreviousAgent | None, question: OpenQuestion | None) -> Mapping[str, AgentSpec]:
        """Return the agents that the message may go to, with one that waits for an answer or was handed it all."""
        access = self.request.access
        choices = self.snapshot.choices_for(access)
        if question:
            choices = {**choices, question.agent.name: question.agent}
        keeper = self.snapshot.agents.get(previous.agent) if previous and previous.was_handed else None
        if keeper and keeper.name not in choices and keeper.enabled and access.reaches(keeper.name):
            return {**choices, keeper.name: keeper}
        return choices

    async def _classify(self, query: RoutingQuery) -> list[Intent]:
        services = self.services
        # The request has one classifier, so a message that is routed twice is encoded once.
        classifier = self.earlier_turns.classifier
        return await router.classify(
            query, classifier, services.call_health, services.classify_threads, services.trainer.encoder
        )


def _last_speaker(query: RoutingQuery) -> Intent:
    agent = FALLBACK
    if query.previous and query.previous.agent in query.agents:
        agent = query.previous.agent
    return Intent(agent, 1.0, Stage.FOLLOW_UP, "The caller asked for more of the last reply.")
