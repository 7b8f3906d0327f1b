from collections.abc import Iterator, Mapping
from typing import Any

from agents.base import Agent
from agents.spec import AgentSpec, ProviderSpec

Providers = Mapping[str, ProviderSpec]
# What the agent at a `url` says about itself: its `description` and `examples`.
Advert = dict[str, Any]


class Kind:
    """One way of making an agent from its configuration."""

    label: str
    # The fields of an `AgentSpec` that mean something to this kind and not to all.
    fields: tuple[str, ...]
    # Whether an instance is kept for each id, with `start` and `stop`. Otherwise each turn gets a new one.
    stateful = False
    remote = False
    advertises = False

    def check(self, spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
        """Each field that is wrong, with the reason."""
        raise NotImplementedError

    def build(self, agent_id: str, spec: AgentSpec, providers: Providers) -> Agent:
        raise NotImplementedError

    async def examine(self, spec: AgentSpec, providers: Providers) -> Advert | None:
        """Raise an `AgentError` if the agent is not well. This runs in the background, and must cost nothing."""
        raise NotImplementedError

    async def try_out(self, spec: AgentSpec, providers: Providers) -> None:
        """The same, as thoroughly as can be done without side effects, for an operator who asks."""
        await self.examine(spec, providers)


class RemoteKind(Kind):
    """Its agents run elsewhere, at a `url`."""

    remote = True

    def check(self, spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
        if not spec.url:
            yield "url", "is required"
