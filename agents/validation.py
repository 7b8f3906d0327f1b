"""Checks an agent's configuration against the rest: the agents, providers and tools that it names."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from agents.base import FALLBACK
from agents.config.apis import check_parameters_for
from agents.config.spec import AgentSpec, ProviderSpec
from agents.kinds import registry
from agents.kinds.base import Providers
from agents.kinds.llm.provider import api_for
from agents.models import AgentConfig, McpServer, Provider
from agents.support.text import unknown
from agents.tools.catalogue import stored_catalogue
from agents.tools.registry import ToolRegistry


@dataclass(frozen=True)
class ConfigNames:
    """What a name in the configuration may refer to."""

    agents: Collection[str]
    providers: Providers
    servers: Collection[str]
    tools: ToolRegistry

    @classmethod
    def stored(cls) -> "ConfigNames":
        return cls(
            list(AgentConfig.objects.values_list("name", flat=True)),
            {provider.name: provider.spec() for provider in Provider.objects.all()},
            list(McpServer.objects.values_list("name", flat=True)),
            stored_catalogue(),
        )

    def grants(self) -> list[str]:
        tool_names = [tool.name for tool in self.tools]
        server_wildcards = [f"{server}.*" for server in self.servers]
        return tool_names + server_wildcards

    def unlisted(self, name: str) -> bool:
        """Whether `name` would belong to an MCP server that has never been reached."""
        server = name.partition(".")[0]
        return server in self.servers and not any(tool.name.startswith(f"{server}.") for tool in self.tools)


def check_grants(grants: Iterable[str], names: ConfigNames) -> Iterator[str]:
    for grant in grants:
        if grant in names.servers and grant not in names.tools:
            yield f'"{grant}" is an MCP server: write "{grant}.*" for all of its tools'
        elif grant not in names.grants() and not names.unlisted(grant):
            yield unknown("tool", grant, names.grants())


def check_provider(spec: ProviderSpec, its_agents: Iterable[AgentSpec]) -> Iterator[tuple[str, str]]:
    """Yield each field of `spec` that is wrong, by itself or for these agents, with the reason."""
    api = api_for(spec)
    for problem in check_parameters_for(api, spec.parameters):
        yield "parameters", problem
    for agent in its_agents:
        for problem in check_parameters_for(api, agent.parameters):
            yield "api", f"in the parameters of the agent {agent.name}, {problem}"


def versions_using(provider: str, agents: Iterable[AgentSpec]) -> Iterator[AgentSpec]:
    """Yield each agent that calls the provider, and each candidate that does, named as such."""
    for agent in agents:
        if agent.provider == provider:
            yield agent
        if agent.candidate and agent.as_candidate().provider == provider:
            yield agent.as_candidate().model_copy(update={"name": f"{agent.name} (candidate)"})


def check_agent(spec: AgentSpec, names: ConfigNames) -> Iterator[tuple[str, str]]:
    """Each field of `spec` that is wrong, with the reason."""
    own_problems = list(_check_what_answers(spec, names.providers))
    yield from own_problems
    if spec.candidate:
        for field, problem in _check_what_answers(spec.as_candidate(), names.providers):
            if (field, problem) not in own_problems:
                yield f"candidate.{field}", problem
    for problem in check_grants(spec.tools, names):
        yield "tools", problem
    if spec.stand_in == spec.name:
        yield "stand_in", "an agent cannot stand in for itself"
    elif spec.stand_in and spec.stand_in not in names.agents:
        yield "stand_in", unknown("agent", spec.stand_in, names.agents)
    if spec.hands_over_to == ("all",) and "all" not in names.agents:
        yield "hands_over_to", 'no agent is named "all"; for every routed agent, write all without the list'
    elif spec.hands_over_to != "all":
        for problem in _check_colleagues(spec.name, spec.hands_over_to, "hand over to", names):
            yield "hands_over_to", problem
    for problem in _check_colleagues(spec.name, spec.consults, "consult", names):
        yield "consults", problem
    if spec.name == FALLBACK:
        for field in ("enabled", "routed"):
            if not getattr(spec, field):
                yield field, "must stay on for the fallback agent, which gets what no other agent fits"


def _check_what_answers(spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
    yield from registry.check(spec, providers)
    if not spec.provider or spec.provider in providers:
        for problem in check_parameters_for(api_for(providers.get(spec.provider)), spec.parameters):
            yield "parameters", problem


def _check_colleagues(agent: str, colleagues: Iterable[str], verb: str, names: ConfigNames) -> Iterator[str]:
    others = [name for name in names.agents if name != agent]
    for name in colleagues:
        if name == agent:
            yield f'an agent cannot {verb} itself; take "{name}" out of the list'
        elif name not in others:
            yield unknown("agent", name, others)
