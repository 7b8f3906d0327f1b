"""Moves configuration into and out of the database. Changes come here through `ConfigService`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from agents.config.problems import Problem
from agents.models import AgentConfig, ConfigToken, McpServer, Provider
from agents.tools.catalogue import updated_listings
from agents.tools.mcp import Listing
from routing.alerts.spec import WebhookSpec
from routing.config.groups import NEVER_PRUNED, GroupSpec, load_groups, write_groups
from routing.config.schema import SECTIONS, Config, ConfigError
from routing.models import Policy, Webhook
from routing.policies.spec import PolicySpec

Listings = Mapping[str, Listing]
NO_LISTINGS: Listings = {}
# The name that each new name replaced, by section.
Renamed = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class ConfigChange:
    action: Literal["add", "update", "remove", "rename", "reorder"]
    section: str
    name: str = ""
    # Each as `field_in_words` gives it.
    fields: Sequence[str] = ()
    # The name that it had before, if it is renamed or updated.
    old_name: str = ""

    def __str__(self) -> str:
        text = f"{self.action} {self.section}"
        if self.action == "rename":
            text += f": {self.old_name} to {self.name}"
        elif self.name:
            text += f": {self.name}"
        if self.fields:
            text += f" ({', '.join(self.fields)})"
        return text


@dataclass(frozen=True)
class ConfigPlan:
    result: Config
    changes: Sequence[ConfigChange]
    # By agent. They may have been imported or typed in the admin, and be nowhere else.
    lost_examples: Mapping[str, int]
    # The agents that a rollback takes off each key.
    lost_grants: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def names(self, section: str, *actions: str) -> list[str]:
        """Return the names in a section that it changes in one of these ways."""
        return [change.name for change in self.changes if change.section == section and change.action in actions]


def is_configured() -> bool:
    """Any configuration adds `fallback`, which cannot be removed."""
    return AgentConfig.objects.exists()


def load_config() -> Config:
    # Agents first: a provider that one of them names cannot be removed before the second query.
    agents = tuple(row.spec() for row in AgentConfig.objects.select_related("provider", "stand_in"))
    return Config.model_construct(
        agents=agents,
        providers=tuple(row.spec() for row in Provider.objects.all()),
        mcp_servers=tuple(row.spec() for row in McpServer.objects.all()),
        groups=load_groups(),
        policies=load_policies(),
        webhooks=tuple(map(webhook_spec, Webhook.objects.all())),
    )


def webhook_spec(row: Webhook) -> WebhookSpec:
    values = {name: getattr(row, name) for name in WebhookSpec.model_fields}
    if row.events is not None:
        values["events"] = tuple(row.events)
    return WebhookSpec.model_construct(**values)


def load_policies() -> tuple[PolicySpec, ...]:
    rows = Policy.objects.values(*PolicySpec.model_fields)
    return tuple(PolicySpec.model_construct(**row | {"approvers": tuple(row["approvers"])}) for row in rows)


def plan(config: Config, current: Config, *, prune: bool = False, listings: Listings = NO_LISTINGS) -> ConfigPlan:
    """What applying `config` to `current` would give. Raises `ConfigError` if that would be broken.

    Pruning makes each section that the file has what the file says, so a `fallback` that its agents leave out returns
    to its default. A section that the file lacks stays as it is.
    """
    merged: dict[str, Any] = {}
    for section in SECTIONS:
        merge = _merge_groups if section == "groups" else _merge
        prunes_section = prune and config.has_section(section)
        merged[section] = merge(getattr(current, section), getattr(config, section), prunes_section)
    result = Config.model_construct(**merged).with_fallback()
    problems = [*config.check(result, listings), *_still_needed(config, current, result)]
    if problems:
        raise ConfigError.of(problems)
    return ConfigPlan(result, changes_between(current, result), _count_lost_examples(current, result))


def apply(config: Config, *, prune: bool = False, listings: Listings = NO_LISTINGS) -> ConfigPlan:
    """Add and update by name, all or nothing. `listings` are the tools that MCP servers have just listed."""
    with ConfigToken.change():
        planned = plan(config, load_config(), prune=prune, listings=updated_listings(listings))
        if planned.changes:
            _write(planned.result)
        updated = updated_listings(listings)
        for name in listings:
            McpServer.objects.filter(name=name).update(listing=updated[name], trouble="")
    return planned


def differs(config: Config) -> bool:
    current = load_config()
    for section in SECTIONS:
        before = getattr(current, section)
        after = _merge(before, getattr(config, section), prune=False)
        if _diff(section, before, after, {}):
            return True
    return False


def changes_between(before: Config, after: Config, renamed: Renamed | None = None) -> list[ConfigChange]:
    changes = []
    for section in SECTIONS:
        changes += _diff(section, getattr(before, section), getattr(after, section), (renamed or {}).get(section, {}))
    return changes


def field_in_words(field: str, new_value: Any) -> str:
    """Name a field that has changed. A switch says which way it went."""
    if not isinstance(new_value, bool):
        return field
    if field == "enabled":
        return "enabled" if new_value else "disabled"
    return f"{field} on" if new_value else f"{field} off"


def _still_needed(config: Config, before: Config, after: Config) -> Iterator[Problem]:
    """Find the providers and MCP servers that would be pruned from under an agent that the file does not list."""
    providers = {each.name for each in before.providers} - {each.name for each in after.providers}
    servers = {each.name for each in before.mcp_servers} - {each.name for each in after.mcp_servers}
    listed = {agent.name for agent in config.agents}
    for agent in after.agents:
        if agent.name in listed:
            continue
        cause = f"cannot be removed, because the stored agent {agent.name} uses it; list it, or change that agent"
        if agent.provider in providers:
            yield ("providers",), f'"{agent.provider}" {cause}'
        for server in sorted(servers):
            if any(grant.startswith(f"{server}.") for grant in agent.tools):
                yield ("mcp_servers",), f'"{server}" {cause}'


def _count_lost_examples(before: Config, after: Config) -> dict[str, int]:
    kept = {agent.name: set(agent.examples) for agent in after.agents}
    counts = {}
    for agent in before.agents:
        if agent.name in kept:
            lost = set(agent.examples) - kept[agent.name]
            if lost:
                counts[agent.name] = len(lost)
    return counts


def _merge(current: Sequence[Any], given: Sequence[Any], prune: bool) -> tuple[Any, ...]:
    """The given items, in their own order, fill the places of the current items that they name. The rest go last."""
    given_names = {item.name for item in given}
    remaining = iter(given)
    merged = []
    for item in current:
        if item.name in given_names:
            merged.append(next(remaining))
        elif not prune:
            merged.append(item)
    return (*merged, *remaining)


def _merge_groups(current: Sequence[GroupSpec], given: Sequence[GroupSpec], prune: bool) -> tuple[GroupSpec, ...]:
    given_names = {group.name for group in given}
    kept = [group for group in current if not prune or group.name in (*given_names, *NEVER_PRUNED)]
    return _merge(kept, given, prune=False)


def _diff(section: str, before: Sequence[Any], after: Sequence[Any], renamed: Mapping[str, str]) -> list[ConfigChange]:
    new_names = {old_name: name for name, old_name in renamed.items()}
    new = {item.name: item for item in after}
    old = {}  # what stays, by its new name
    changes = []
    for item in before:
        name = new_names.get(item.name, item.name)
        if name in new and renamed.get(name, name) == item.name:
            old[name] = item
        else:
            changes.append(ConfigChange("remove", section, item.name))
    for name, item in new.items():
        if name not in old:
            changes.append(ConfigChange("add", section, name))
            continue
        if old[name].name != name:
            changes.append(ConfigChange("rename", section, name, old_name=old[name].name))
        old_values, values = old[name].model_dump(), item.model_dump(exclude={"name"})
        fields = [field_in_words(key, value) for key, value in values.items() if old_values[key] != value]
        if fields:
            changes.append(ConfigChange("update", section, name, fields, old[name].name))
    if section == "agents" and list(old) != [name for name in new if name in old]:
        changes.append(ConfigChange("reorder", section))
    return changes


def _write(config: Config) -> None:
    write_groups(config.groups)  # first, since removing an agent then takes it out of their allowances
    providers = {}
    for provider in config.providers:
        providers[provider.name], _ = Provider.objects.update_or_create(
            name=provider.name, defaults=provider.model_dump()
        )
    agents = {}
    for position, spec in enumerate(config.agents, start=1):
        columns = AgentConfig.columns(spec) | {"position": position, "provider": providers.get(spec.provider)}
        agents[spec.name], _ = AgentConfig.objects.update_or_create(name=spec.name, defaults=columns)
    for spec in config.agents:
        AgentConfig.objects.filter(name=spec.name).update(stand_in=agents.get(spec.stand_in))
    AgentConfig.objects.exclude(name__in=agents).delete()
    Provider.objects.exclude(name__in=providers).delete()
    for model, specs in ((McpServer, config.mcp_servers), (Policy, config.policies), (Webhook, config.webhooks)):
        for each in specs:
            model.objects.update_or_create(name=each.name, defaults=each.model_dump(mode="json"))
        model.objects.exclude(name__in=[each.name for each in specs]).delete()
