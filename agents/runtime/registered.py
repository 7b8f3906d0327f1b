"""The hub's committee: stored agents and those of plug-ins' registries, each ready to be made for an id."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from agents import plugins
from agents.base import FALLBACK, TASK, Agent, Transport
from agents.config.spec import AgentSpec
from agents.kinds.base import Advert, Providers, Trial
from agents.kinds.registry import KINDS
from agents.registry import AgentRegistry
from agents.tools.registry import Tool

_TASK = AgentSpec.model_construct(name=TASK, kind="llm", routed=False)


@dataclass(frozen=True)
class Member:
    spec: AgentSpec
    build: Callable[[str], Agent]
    examine: Callable[[], Awaitable[Advert | None]]
    try_out: Callable[[Sequence[Tool]], Awaitable[Trial]]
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
    members = {spec.name: _stored(spec, providers) for spec in (*specs, _TASK)}
    for pattern, build in plugins.entries:
        members.setdefault(pattern, _registered(pattern, build))
    return list(members.values())


def registry_of(members: Sequence[Member]) -> AgentRegistry:
    registry = AgentRegistry()
    for member in sorted(members, key=lambda member: member.name not in (FALLBACK, TASK)):  # nothing shadows these
        if member.spec.pattern != member.name:
            registry.register(re.escape(member.name), member)
        if member.spec.pattern:
            registry.register(member.spec.pattern, member)
    return registry


def advertised(spec: AgentSpec, advert: Advert) -> AgentSpec:
    """With what the agent says about itself. The operator's own description wins."""
    if advert.get("url") != spec.url:
        return spec
    examples = tuple(dict.fromkeys([*spec.examples, *advert["examples"]]))
    return spec.model_copy(update={"description": spec.description or advert["description"], "examples": examples})


def _stored(spec: AgentSpec, providers: Providers) -> Member:
    kind = KINDS[spec.kind]
    return Member(
        spec,
        build=partial(kind.build, spec=spec, providers=providers),
        examine=partial(kind.examine, spec, providers),
        try_out=partial(kind.try_out, spec, providers),
        settings=(spec.kind, spec.target),
        stateful=kind.stateful,
        remote=kind.remote,
    )


def _registered(pattern: str, build: Callable[[str], Agent]) -> Member:
    """A plug-in's entry has no name of its own, so its pattern stands for one."""
    is_remote = isinstance(build, Transport)
    spec = AgentSpec.model_construct(
        name=pattern, kind="http" if is_remote else "python", pattern=pattern, routed=False
    )
    examine = (build if isinstance(build, Transport) else Transport()).examine

    async def try_out(tools: Sequence[Tool]) -> Trial:
        await examine()
        seen = "its server answers" if is_remote else "its code is loaded"
        return Trial(f"{seen}. A pattern has no id of its own to send a message to", answered=False)

    return Member(spec, build, examine, try_out, settings=build, stateful=not is_remote, remote=is_remote)
