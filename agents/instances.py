"""The live agent objects: made on first use, replaced when their configuration changes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from agents.base import Agent
from agents.kinds import KINDS
from agents.kinds.base import Providers
from agents.spec import AgentSpec

logger = logging.getLogger(__name__)

STOP_SECONDS = 5


@dataclass(frozen=True)
class Blueprint:
    """How to make an agent. An instance lasts for as long as `settings` stay equal."""

    settings: Any
    build: Callable[[], Agent]

    @classmethod
    def of(cls, spec: AgentSpec, providers: Providers) -> "Blueprint":
        kind = KINDS[spec.kind]
        settings = (spec.kind, [getattr(spec, field) for field in kind.fields], providers.get(spec.provider))
        return cls(settings, lambda: kind.build(spec, providers))


class _Instance:
    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self.agent: Agent | None = None
        self.turns = 0
        self.retired = False
        self._starting = asyncio.Lock()

    async def started(self) -> Agent:
        async with self._starting:
            if self.agent is None:
                agent = self.blueprint.build()
                await agent.start()
                self.agent = agent
            return self.agent


class Instances:
    def __init__(self) -> None:
        self._live: dict[str, _Instance] = {}
        self._stopping: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def use(self, agent_id: str, blueprint: Blueprint) -> AsyncIterator[Agent]:
        """Borrow the started agent for one turn. Concurrent first turns share one instance."""
        instance = self._live.get(agent_id)
        if instance is None or instance.blueprint.settings != blueprint.settings:
            self._retire(agent_id)
            instance = self._live[agent_id] = _Instance(blueprint)
        instance.turns += 1
        try:
            yield instance.agent or await instance.started()
        finally:
            instance.turns -= 1
            self._stop_if_done(instance)

    def keep(self, blueprints: Mapping[str, Blueprint]) -> None:
        """Retire the instances whose agents were changed or removed. Turns in flight finish first."""
        for agent_id, instance in list(self._live.items()):
            if agent_id not in blueprints or blueprints[agent_id].settings != instance.blueprint.settings:
                self._retire(agent_id)

    async def close(self) -> None:
        self.keep({})
        await asyncio.gather(*self._stopping)

    def _retire(self, agent_id: str) -> None:
        if instance := self._live.pop(agent_id, None):
            instance.retired = True
            self._stop_if_done(instance)

    def _stop_if_done(self, instance: _Instance) -> None:
        if instance.retired and not instance.turns and instance.agent:
            task = asyncio.create_task(_stop(instance.agent))
            self._stopping.add(task)
            task.add_done_callback(self._stopping.discard)


async def _stop(agent: Agent) -> None:
    try:
        async with asyncio.timeout(STOP_SECONDS):
            await agent.stop()
    except Exception:
        logger.exception("Agent %s failed to stop", agent.id)
