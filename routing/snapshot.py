"""The configuration as the hot path reads it: in memory, and never changed in place."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from agents.base import FALLBACK
from agents.instances import Blueprint
from agents.models import Revision
from agents.spec import AgentSpec
from routing.access import Access
from routing.classify.examples import Example, Source, examples_of
from routing.config.store import stored
from routing.models import Key, Label


@dataclass(frozen=True)
class Snapshot:
    revision: uuid.UUID | None
    agents: Mapping[str, AgentSpec]
    # Those that the router may choose.
    routable: Mapping[str, AgentSpec]
    # Those that can change things in the world.
    acting: frozenset[str]
    blueprints: Mapping[str, Blueprint]
    examples: tuple[Example, ...]
    keys: Mapping[str, Access]

    @classmethod
    def load(cls) -> "Snapshot":
        # Read first: a change that lands meanwhile then leaves this snapshot marked as stale.
        revision = Revision.current()
        config = stored().with_fallback()
        providers = {provider.name: provider for provider in config.providers}
        return cls(
            revision=revision,
            agents={agent.name: agent for agent in config.agents},
            routable={
                agent.name: agent
                for agent in config.agents
                if (agent.enabled and agent.routed) or agent.name == FALLBACK
            },
            acting=frozenset(agent.name for agent in config.agents if agent.side_effects),
            blueprints={agent.name: Blueprint.of(agent, providers) for agent in config.agents},
            examples=examples_of(config.agents, reviewed(Label.objects.exclude(lesson=None))),
            keys={key.digest: key.access() for key in Key.objects.filter(revoked=None)},
        )

    def resolve(self, name: str) -> AgentSpec | None:
        agent = self.agents.get(name)
        return agent if agent and agent.enabled else None

    def chain(self, name: str) -> list[AgentSpec]:
        """The agent and then its stand-ins, each once."""
        chain: dict[str, AgentSpec] = {}
        while name in self.agents and name not in chain:
            chain[name] = self.agents[name]
            name = self.agents[name].stand_in
        return list(chain.values())

    def committee(self) -> dict[str, str]:
        return {name: agent.description for name, agent in self.routable.items() if name != FALLBACK}


def reviewed(labels: Iterable[Label]) -> list[Example]:
    """The newest label of each part counts."""
    newest = {(label.decision, label.part): label for label in labels}
    return [Example(label.text, label.agent, Source.REVIEW) for label in newest.values() if label.trains]
