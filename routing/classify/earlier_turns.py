"""The turns of a client's history are routed again when the hub has no record of whom they were for."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.support.quoting import ends_of
from routing.classify.classifier import Classifier
from routing.classify.intent import PreviousAgent, RoutingQuery
from routing.classify.router import off_loop
from routing.classify.stages import route_locally

# So many of the user's last turns are routed to find whom the conversation is with.
MAX_TURNS = 4


@dataclass(frozen=True)
class EarlierTurns:
    """This routes one request's history. Its classifier reads each turn once, however often it is asked."""

    classifier: Classifier | None
    threads: Executor | None = None

    async def previous_agent(self, query: RoutingQuery) -> PreviousAgent | None:
        """Return the agent that the conversation is with."""
        return await off_loop(self.threads, self._previous_agent, query)

    async def agents_for(self, text: str, agents: Mapping[str, AgentSpec]) -> set[str]:
        """Return the agents that the local stages would give one turn to."""
        turn = RoutingQuery(ends_of(text), agents)
        local = await off_loop(self.threads, route_locally, turn, self.classifier)
        return set(local.agents)

    def _previous_agent(self, query: RoutingQuery) -> PreviousAgent | None:
        last = query.history[-1]
        if last.agent in query.agents and last.agent != FALLBACK:  # only the hub's own records name an agent
            return PreviousAgent.after(last.agent, last.text)
        said = [message.text for message in query.history if message.role == "user"]
        previous = None
        addressed = set()
        for text in said[-MAX_TURNS:]:
            turn = replace(query, text=ends_of(text), previous=previous)
            agent = route_locally(turn, self.classifier).agents[-1]
            addressed.add(agent)
            if agent != FALLBACK:
                previous = PreviousAgent(agent)
        if not previous:
            return None
        # Nothing shows whether the user meant an earlier switch.
        return PreviousAgent.after(previous.agent, last.text, in_doubt=len(addressed) > 1)
