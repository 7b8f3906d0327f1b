"""What going back to a revision would do. `ConfigService.rollback` does it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

from django.contrib.auth.models import Group
from django.db.models import Q

from agents.base import FALLBACK
from agents.models import AgentConfig
from agents.tools.catalogue import stored_listings
from routing.config import renaming, revisions, store
from routing.config.groups import NEVER_PRUNED, GroupSpec
from routing.config.schema import Config
from routing.config.store import ConfigPlan
from routing.errors import Forbidden
from routing.models import ConfigRevision, Key
from routing.policies import mentions

# With its number, a spare name must fit an agent's column.
_SPARE_NAME_CHARS = 56


def target(revision: ConfigRevision) -> Config:
    return with_groups_in_use(revisions.config_of(revision))


def with_groups_in_use(config: Config, renamed: Collection[str] = ()) -> Config:
    """Add each group that `config` lacks and that has members. It loses only what hub.yaml could give it."""
    newer = Group.objects.exclude(name__in=[*renamed, *(group.name for group in config.groups)])
    kept = newer.filter(Q(user__isnull=False) | Q(name__in=NEVER_PRUNED)).distinct()
    bare = [GroupSpec.model_construct(name=group.name) for group in kept]
    return config.model_copy(update={"groups": (*config.groups, *bare)})


def lost_grants(revision: ConfigRevision, current: Config) -> dict[str, list[str]]:
    """Return the agents that going back would take off each key that is not revoked."""
    staying = _staying_agents(revision, current)
    return grants_of({agent.name for agent in current.agents if agent.name not in staying})


def grants_of(removed: Collection[str]) -> dict[str, list[str]]:
    """Return which of these agents each key lists, if it is not revoked."""
    lost = {}
    for key in Key.objects.filter(revoked=None):
        agents = [name for name in key.agents if name in removed]
        if agents:
            lost[key.name] = agents
    return lost


def describe_lost_grants(plan: ConfigPlan) -> list[str]:
    return [f"The key {key} loses {', '.join(agents)}." for key, agents in plan.lost_grants.items()]


def restore_names(revision: ConfigRevision, current: Config) -> None:
    """Give agents and groups the names that they had, so that grants, labels and members go back with them.

    Newer agents are deleted first. Otherwise one would be overwritten by an older namesake, and pass on its keys.
    """
    staying = _staying_agents(revision, current)
    AgentConfig.objects.exclude(name__in=staying).delete()
    rename_rows("agents", staying)
    rename_rows("groups", revisions.names_at(revision, "groups"))


def rename_rows(section: str, wanted: Mapping[str, str]) -> None:
    """Give rows of a section the names that `wanted` maps theirs to. Policies are left to the caller."""
    existing = set(revisions.TABLES[section].objects.values_list("name", flat=True))
    _rename_all(wanted, existing, partial(_rename, section))


def _staying_agents(revision: ConfigRevision, current: Config) -> dict[str, str]:
    """Map the name of each agent that going back keeps to the name that it then has."""
    staying = revisions.names_at(revision, "agents") | {FALLBACK: FALLBACK}
    claimed = set(staying.values())
    old_agents = {agent.name: agent.model_dump() for agent in revisions.config_of(revision).agents}
    for agent in current.agents:
        # One that was deleted, and then added again exactly as it was, gives its keys nothing new.
        is_unclaimed = agent.name not in staying and agent.name not in claimed
        if is_unclaimed and agent.model_dump() == old_agents.get(agent.name):
            staying[agent.name] = agent.name
    return staying


def _rename_all(wanted: Mapping[str, str], existing: set[str], rename: Callable[[str, str], None]) -> None:
    """Whatever holds a wanted name steps aside, and goes on from there if it wants another name itself."""
    pending = {old: new for old, new in wanted.items() if old != new}
    taken = set(existing)
    while pending:
        old, new = pending.popitem()
        if new in taken:
            aside = _spare_name(new, taken | set(wanted.values()))
            rename(new, aside)
            taken.add(aside)
            if new in pending:
                pending[aside] = pending.pop(new)
        rename(old, new)
        taken.discard(old)
        taken.add(new)


def _spare_name(name: str, taken: Collection[str]) -> str:
    number = 2
    while True:
        spare = f"{name[:_SPARE_NAME_CHARS]} ({number})"
        if spare not in taken:
            return spare
        number += 1


def _rename(section: str, old: str, new: str) -> None:
    if section == "agents":
        renaming.rename_without_policies(AgentConfig.objects.get(name=old), new)
    else:
        revisions.TABLES[section].objects.filter(name=old).update(name=new)


def follow_renamed_keys(revision: ConfigRevision) -> None:
    """Keys keep their names, so the policies that have come back must take those up."""
    for renamed in ConfigRevision.objects.filter(pk__gt=revision.pk).reverse().values_list("renamed", flat=True):
        for name, old in renamed.get("keys", {}).items():
            renaming.carry_policies(mentions.CALLER, old, name)


def plan_without_servers(revision: ConfigRevision, current: Config) -> ConfigPlan:
    """Plan a rollback from a web page. Refuse one that changes MCP servers, since those run commands."""
    renamed = {section: revisions.names_since(revision, section) for section in revisions.IDENTIFIED}
    config = target(revision)
    shown = with_groups_in_use(revisions.config_of(revision), renamed["groups"].values())
    changes = store.changes_between(current, shown, renamed)
    servers = [change.name for change in changes if change.section == "mcp_servers"]
    if servers:
        raise Forbidden(
            f"Going back would change MCP servers ({', '.join(servers)}), which only the command may do: "
            f"run `agenthub rollback {revision.pk}`."
        )
    plan = store.plan(config, current, prune=True, listings=stored_listings())
    return replace(plan, changes=changes, lost_grants=lost_grants(revision, current))
