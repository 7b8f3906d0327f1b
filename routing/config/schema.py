"""The shape of hub.yaml."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from types import UnionType
from typing import Any, get_args

from pydantic import BaseModel, ValidationError, field_validator

from agents.base import FALLBACK
from agents.config.problems import Location, Problem, describe, problems
from agents.config.spec import AgentSpec, McpServerSpec, ProviderSpec, Spec
from agents.support.text import did_you_mean
from agents.tools.catalogue import catalogue
from agents.tools.mcp import Listing
from agents.validation import ConfigNames, check_agent, check_provider, versions_using
from routing.alerts.spec import WebhookSpec
from routing.config.groups import GroupSpec, check_group
from routing.errors import FileError
from routing.policies.approvers import check_approvers
from routing.policies.review import check_policy
from routing.policies.spec import PolicySpec

VERSION = 1
MAX_PROBLEMS = 20
SECTIONS = ("providers", "agents", "mcp_servers", "groups", "policies", "webhooks")

_FALLBACK = AgentSpec(name=FALLBACK, kind="python", description="Gets what no other agent fits")


class ConfigError(FileError):
    @classmethod
    def of(cls, found: Iterable[Problem]) -> "ConfigError":
        lines = [describe(problem) for problem in found]
        shown = lines[:MAX_PROBLEMS]
        if len(lines) > MAX_PROBLEMS:
            shown.append(f"and {len(lines) - MAX_PROBLEMS} more")
        return cls("\n".join(shown))


class Config(Spec):
    version: int = VERSION
    providers: tuple[ProviderSpec, ...] = ()
    agents: tuple[AgentSpec, ...] = ()
    mcp_servers: tuple[McpServerSpec, ...] = ()
    groups: tuple[GroupSpec, ...] = ()
    policies: tuple[PolicySpec, ...] = ()
    webhooks: tuple[WebhookSpec, ...] = ()

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != VERSION:
            raise ValueError(f"this hub reads version {VERSION}, not {version}")
        return version

    @classmethod
    def parse(cls, data: Any) -> "Config":
        if not isinstance(data, dict):
            if not data:
                raise ConfigError("the file is empty")
            raise ConfigError('expected a mapping with a list of "agents"')
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise ConfigError.of(_with_hint(problem, data) for problem in problems(error)) from None

    def has_section(self, section: str) -> bool:
        """Tell whether the file wrote this section as a list, even an empty one. A bare `policies:` says nothing."""
        return section in self.model_fields_set

    def with_every_section(self) -> "Config":
        """Return this as the description of a whole hub, in which a missing section is an empty one."""
        return self.model_copy(update={section: getattr(self, section) for section in SECTIONS})

    def with_fallback(self) -> "Config":
        if any(agent.name == FALLBACK for agent in self.agents):
            return self
        return self.model_copy(update={"agents": (*self.agents, _FALLBACK)})

    def check(self, whole: "Config", listings: Mapping[str, Listing]) -> Iterator[Problem]:
        """What is wrong with this config as a part of `whole`, the hub that applying it would give."""
        for section in SECTIONS:
            seen: Counter[str] = Counter()
            for index, item in enumerate(getattr(self, section)):
                seen[item.name] += 1
                if seen[item.name] > 1:
                    yield (section, index, "name"), f'"{item.name}" is listed twice'
        names = ConfigNames(
            agents=[agent.name for agent in whole.agents],
            providers={provider.name: provider for provider in whole.providers},
            servers=[server.name for server in whole.mcp_servers],
            tools=catalogue(whole.mcp_servers, listings),
        )
        listed = {agent.name for agent in self.agents}
        unlisted = [agent for agent in whole.agents if agent.name not in listed]
        for index, provider in enumerate(self.providers):
            for field, message in check_provider(provider, versions_using(provider.name, unlisted)):
                yield ("providers", index, field), message
        for agent in unlisted:
            needed = agent.candidate and agent.candidate.provider
            if needed and needed not in names.providers:
                cause = f"the candidate of the stored agent {agent.name} uses it; list it, or change that agent"
                yield ("providers",), f'"{needed}" cannot be removed, because {cause}'
        for index, agent in enumerate(self.agents):
            for field, message in check_agent(agent, names):
                yield ("agents", index, field), message
        for index, group in enumerate(self.groups):
            for field, message in check_group(group, names):
                yield ("groups", index, field), message
        for index, policy in enumerate(self.policies):
            for field, message in check_policy(policy, names):
                yield ("policies", index, field), message
            for message in check_approvers(policy.approvers, policy.effect, [group.name for group in whole.groups]):
                yield ("policies", index, "approvers"), message


def _with_hint(problem: Problem, data: Any) -> Problem:
    location, message = problem
    if message == "unknown field":
        message += did_you_mean(str(location[-1]), _fields_at(location[:-1]))
    elif message == "must be text" and isinstance(_value_at(location, data), dict):
        message += "; put it in quotes if it has a colon or a brace in it"
    return location, message


def _fields_at(location: Location) -> Iterable[str]:
    model: Any = Config
    for part in location:
        if isinstance(part, str):
            field = model.model_fields[part]
            model = field.annotation
            if isinstance(model, UnionType):  # an optional model
                model = get_args(model)[0]
        else:  # an index into a tuple of models
            model = get_args(model)[0]
    if not issubclass(model, BaseModel):
        return ()
    return list(model.model_fields)


def _value_at(location: Location, data: Any) -> Any:
    for part in location:
        if isinstance(data, dict):
            data = data.get(part)
        elif isinstance(data, list):
            data = data[part]  # type: ignore[index]
        else:
            return None
    return data
