"""The hub's committee: stored agents and those of plug-ins' registries, each ready to be made for an id."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from agents import plugins
from agents.base import FALLBACK, Agent, Transport
from agents.kinds import KINDS
from agents.kinds.base import Providers
from agents.registry import AgentRegistry
from agents.spec import AgentSpec


@dataclass(frozen=True)
class Member:
    spec: AgentSpec
    build: Callable[[str], Agent]
    # An instance lasts for as long as these stay equal.
    settings: Any
    # Whether its instances are kept between turns.
    stateful: bool
    remote: bool

    @property
    def name(self) -> str:
        return self.spec.name

    def __call__(self, agent_id: str) -> Agent:
        return self.build(agent_id)


def members_of(specs: Iterable[AgentSpec], providers: Providers) -> list[Member]:
    """A plug-in's entry has no name of its own, so its pattern stands for one."""
    members = {spec.name: _stored(spec, providers) for spec in specs}
    for pattern, build in plugins.entries:
        remote = isinstance(build, Transport)
        spec = AgentSpec.model_construct(
            name=pattern, kind="http" if remote else "python", pattern=pattern, routed=False
        )
        members.setdefault(pattern, Member(spec, build, build, stateful=not remote, remote=remote))
    return list(members.values())


def registry_of(members: Sequence[Member]) -> AgentRegistry:
    registry = AgentRegistry()
    for member in sorted(members, key=lambda member: member.name != FALLBACK):  # no pattern may shadow it
        if member.spec.pattern != member.name:
            registry.register(re.escape(member.name), member)
        if member.spec.pattern:
            registry.register(member.spec.pattern, member)
    return registry


def _stored(spec: AgentSpec, providers: Providers) -> Member:
    kind = KINDS[spec.kind]
    settings = (spec.kind, spec.target)
    return Member(spec, lambda agent_id: kind.build(agent_id, spec, providers), settings, kind.stateful, kind.remote)
