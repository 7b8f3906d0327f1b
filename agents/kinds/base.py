from collections.abc import Iterator, Mapping

from agents.base import Agent
from agents.spec import AgentSpec, ProviderSpec

Providers = Mapping[str, ProviderSpec]


class Kind:
    """One way of making an agent from its configuration."""

    label: str
    # The fields of an `AgentSpec` that mean something to this kind and not to all.
    fields: tuple[str, ...]
    # Whether an instance is kept for each id, with `start` and `stop`. Otherwise each turn gets a new one.
    stateful = False
    remote = False

    def check(self, spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
        """Each field that is wrong, with the reason."""
        raise NotImplementedError

    def build(self, agent_id: str, spec: AgentSpec, providers: Providers) -> Agent:
        raise NotImplementedError
