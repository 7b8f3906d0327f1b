"""Every agent's breaker. States are database rows, changed by compare-and-set; a healthy call writes nothing."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from django import db
from opentelemetry import trace

from agents.config.spec import AgentSpec
from agents.support import database
from routing.breaker import rules, store
from routing.breaker.rules import BreakerState, CallResult, RecentResults
from routing.models.states import BreakerStatus

logger = logging.getLogger(__name__)

_NEVER_OPENED = BreakerState()


@dataclass(frozen=True)
class BreakerPermit:
    generation: int
    probe: bool


class Breakers:
    def __init__(self, on_change: Callable[[str, BreakerState], None]) -> None:
        self._on_change = on_change
        self._states: dict[str, BreakerState] = {}
        self._counts: dict[str, RecentResults] = {}

    def state(self, agent: str) -> BreakerState:
        return self._states.get(agent, _NEVER_OPENED)

    def wait(self, agent: str) -> int:
        return self.state(agent).wait(time.time())

    async def refresh(self) -> None:
        """Take up what staff and other processes have changed."""
        for agent, state in (await database.run(store.load_states)).items():
            self._adopt(agent, state)

    async def admit(self, agent: AgentSpec) -> BreakerPermit | None:
        state = self.state(agent.name)
        if state.status is BreakerStatus.CLOSED:
            return BreakerPermit(state.generation, probe=False)
        # Within twice the agent's timeout, a probe has either timed out or begun to reply.
        probing = rules.probe(state, time.time(), lease=2 * agent.timeout)
        if not probing:
            return None
        permit = BreakerPermit(probing.generation, probe=True)
        swap = asyncio.create_task(self._swap(agent.name, probing))
        try:
            won = await asyncio.shield(swap)
        except asyncio.CancelledError:
            if await swap:  # a probe that nobody holds would block all others until its deadline
                await self.settle(agent, permit, CallResult())
            raise
        return permit if won else None

    async def settle(self, agent: AgentSpec, permit: BreakerPermit, result: CallResult) -> None:
        state = self.state(agent.name)
        counts = self._counts.get(agent.name, RecentResults())
        proposed, counts = rules.settle(state, counts, agent.breaker, time.time(), permit.generation, result)
        self._counts[agent.name] = counts
        if proposed:
            await self._swap(agent.name, proposed)

    async def trip(self, agent: AgentSpec, reason: str) -> None:
        """Open the breaker whatever its count of failures. One that staff have forced open is left alone."""
        state = self.state(agent.name)
        if state.status is not BreakerStatus.FORCED_OPEN:
            await self._swap(agent.name, rules.trip(state, agent.breaker, time.time(), reason))

    async def _swap(self, agent: str, proposed: BreakerState) -> bool:
        try:
            won, stored = await database.run_with_timeout(store.swap, agent, proposed)
        except db.Error as error:
            logger.error("The breaker of %s could not be changed: %s", agent, error)
            return False
        self._adopt(agent, stored)
        if won:
            logger.info("The breaker of %s is %s: %s", agent, stored.status.replace("_", " "), stored.reason)
            attributes = {"hub.agent": agent, "hub.breaker": stored.status.value, "hub.reason": stored.reason}
            trace.get_current_span().add_event("breaker changed", attributes)
        return won

    def _adopt(self, agent: str, state: BreakerState) -> None:
        if state.generation > self.state(agent).generation:
            self._states[agent] = state
            self._on_change(agent, state)
