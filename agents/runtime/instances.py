"""The live agent objects, one for each id: made on first use, let go when idle or reconfigured."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager

from agents.base import Agent
from agents.runtime.registered import RegisteredAgent

logger = logging.getLogger(__name__)

STOP_SECONDS = 5


class _Instance:
    def __init__(self, registered: RegisteredAgent, agent_id: str) -> None:
        self.registered = registered
        self.id = agent_id
        self.agent: Agent | None = None
        self.turns = 0
        self.used = time.monotonic()
        self.retired = False
        self._starting = asyncio.Lock()

    async def started(self) -> Agent:
        async with self._starting:
            if self.agent is None:
                agent = self.registered(self.id)
                await agent.start()
                self.agent = agent
            return self.agent


class InstancePool:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._live: dict[tuple[str, str], _Instance] = {}
        self.start_errors: dict[str, str] = {}
        self._stopping: set[asyncio.Task[None]] = set()

    def has_room(self, registered: RegisteredAgent, agent_id: str) -> bool:
        """Only ids matched by a pattern count against the capacity, since there can be any number of them."""
        if not registered.kind.stateful or agent_id == registered.name or (registered.name, agent_id) in self._live:
            return True
        pattern_instances = sum(name != live_id for name, live_id in self._live)
        return pattern_instances < self._capacity

    def _find(self, registered: RegisteredAgent, agent_id: str) -> _Instance:
        key = (registered.name, agent_id)
        instance = self._live.get(key)
        if instance is None or instance.registered.settings != registered.settings:
            self._retire(key)
            instance = _Instance(registered, agent_id)
            if registered.kind.stateful:
                self._live[key] = instance
        return instance

    @contextmanager
    def hold(self, registered: RegisteredAgent, agent_id: str) -> Iterator[_Instance]:
        """Reserve the id's place in the pool during the block. It is freed afterwards if the agent never started."""
        instance = self._find(registered, agent_id)
        instance.turns += 1
        try:
            yield instance
        finally:
            instance.turns -= 1
            instance.used = time.monotonic()
            key = (registered.name, agent_id)
            if not instance.agent and not instance.turns and self._live.get(key) is instance:
                self._retire(key)
            self._stop_if_done(instance)

    @asynccontextmanager
    async def use(self, registered: RegisteredAgent, agent_id: str) -> AsyncIterator[Agent]:
        """Borrow the started agent for one turn. Concurrent first turns share one instance."""
        with self.hold(registered, agent_id) as instance:
            yield instance.agent or await self._start(instance)

    async def _start(self, instance: _Instance) -> Agent:
        try:
            agent = await instance.started()
        except Exception as error:
            self.start_errors[instance.registered.name] = f"it failed to start: {type(error).__name__}: {error}"
            raise
        self.start_errors.pop(instance.registered.name, None)
        return agent

    def live(self) -> list[tuple[str, str]]:
        """The agent's name and the id of each started instance."""
        return [key for key, instance in self._live.items() if instance.agent]

    def keep(self, registered_agents: Collection[RegisteredAgent]) -> None:
        """Retire the instances whose agents were changed, disabled or removed. Turns in flight finish first."""
        current = {registered.name: registered.settings for registered in registered_agents if registered.spec.enabled}
        for key, instance in list(self._live.items()):
            if current.get(key[0]) != instance.registered.settings:
                self._retire(key)

    def evict(self, idle_seconds: float) -> None:
        for key, instance in list(self._live.items()):
            if not instance.turns and time.monotonic() - instance.used >= idle_seconds:
                self._retire(key)

    async def close(self) -> None:
        self.keep(())
        await asyncio.gather(*self._stopping)

    def _retire(self, key: tuple[str, str]) -> None:
        instance = self._live.pop(key, None)
        if instance:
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
