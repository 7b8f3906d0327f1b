"""The hub's agents: stored ones and those of plug-ins' registries, each ready to be built for an id."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from agents import plugins
from agents.base import FALLBACK, TASK, Agent, Transport
from agents.config.spec import AgentSpec
from agents.kinds.base import AgentCard, Kind, Providers, TrialResult
from agents.kinds.registry import KINDS
from agents.registry import AgentRegistry
from agents.tools.registry import RegisteredTool

_TASK = AgentSpec.model_construct(name=TASK, kind="llm", routed=False)


@dataclass(frozen=True)
class RegisteredAgent:
    spec: AgentSpec
    build: Callable[[str], Agent]
    check_health: Callable[[], Awaitable[AgentCard | None]]
    try_out: Callable[[Sequence[RegisteredTool]], Awaitable[TrialResult]]
    # An instance lasts for as long as these stay equal.
    settings: Any
    # Its other version, under the same name, if it has one.
    candidate: "RegisteredAgent | None" = None
    # Only a candidate has this. It changes with the prompt, model, provider or parameters of either version.
    version: str = ""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def is_candidate(self) -> bool:
        return bool(self.version)

    @property
    def priced_as(self) -> str:
        """Return the name that its price goes by, since a candidate may have a model and a price of its own."""
        return f"{self.name} (candidate)" if self.is_candidate else self.name

    @property
    def kind(self) -> Kind:
        return KINDS[self.spec.kind]

    @property
    def remote(self) -> bool:
        return self.kind.remote

    @property
    def can_continue(self) -> bool:
        """Whether it can go on with a reply. Any agent but a model would take that as a new request."""
        return self.kind.calls_model and not self.spec.side_effects

    def __call__(self, agent_id: str) -> Agent:
        return self.build(agent_id)


def register_agents(specs: Iterable[AgentSpec], providers: Providers) -> list[RegisteredAgent]:
    registered_agents = {spec.name: _from_spec(spec, providers) for spec in (*specs, _TASK)}
    for pattern, build in plugins.entries:
        registered_agents.setdefault(pattern, _from_plugin_entry(pattern, build))
    return list(registered_agents.values())


def registry_of(registered_agents: Sequence[RegisteredAgent]) -> AgentRegistry:
    registry = AgentRegistry()
    # The built-in agents go first, so that no other agent's pattern can shadow them.
    built_ins_first = sorted(registered_agents, key=lambda registered: registered.name not in (FALLBACK, TASK))
    for registered in built_ins_first:
        if registered.spec.pattern != registered.name:
            registry.register(re.escape(registered.name), registered)
        if registered.spec.pattern:
            registry.register(registered.spec.pattern, registered)
    return registry


def with_card(spec: AgentSpec, card: AgentCard) -> AgentSpec:
    """The spec with what the agent's card says. The operator's own description and `accepts` win."""
    if card.get("url") != spec.url:
        return spec
    examples = tuple(dict.fromkeys([*spec.examples, *card["examples"]]))
    description = spec.description or card["description"]
    accepts = spec.accepts or tuple(card["accepts"])
    return spec.model_copy(update={"description": description, "examples": examples, "accepts": accepts})


def _from_spec(spec: AgentSpec, providers: Providers) -> RegisteredAgent:
    kind = KINDS[spec.kind]
    return RegisteredAgent(
        spec,
        build=partial(kind.build, spec=spec, providers=providers),
        check_health=partial(kind.check_health, spec, providers),
        try_out=partial(kind.try_out, spec, providers),
        settings=(spec.kind, spec.target),
        candidate=_candidate_of(spec, providers) if spec.candidate else None,
    )


def _candidate_of(spec: AgentSpec, providers: Providers) -> RegisteredAgent:
    candidate = spec.as_candidate()
    both = []
    for each in (spec, candidate):
        provider = providers.get(each.provider)  # by its address, since a new name changes nothing
        both.append([each.prompt, each.model, provider and provider.base_url, each.parameters])
    version = hashlib.sha256(json.dumps(both, sort_keys=True).encode()).hexdigest()[:16]
    return replace(_from_spec(candidate, providers), version=version)


def _from_plugin_entry(pattern: str, build: Callable[[str], Agent]) -> RegisteredAgent:
    """A plug-in's entry has no name of its own, so its pattern stands for one."""
    if isinstance(build, Transport):
        kind = "http"
        check_health = build.check_health
        seen = "its server answers"
    else:
        kind = "python"
        check_health = Transport().check_health
        seen = "its code is loaded"
    spec = AgentSpec.model_construct(name=pattern, kind=kind, pattern=pattern, routed=False)

    async def try_out(tools: Sequence[RegisteredTool]) -> TrialResult:
        await check_health()
        return TrialResult(f"{seen}. A pattern has no id of its own to send a message to", answered=False)

    return RegisteredAgent(spec, build, check_health, try_out, settings=build)
