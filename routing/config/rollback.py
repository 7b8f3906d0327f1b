"""What going back to a revision would do. `ConfigService.rollback` does it."""

from django.contrib.auth.models import Group
from django.db.models import Q

from agents.models import AgentConfig
from agents.tools.catalogue import stored_listings
from routing.config import history, renaming, store
from routing.config.groups import NEVER_PRUNED, GroupSpec
from routing.config.schema import Config
from routing.config.store import ConfigPlan
from routing.errors import Forbidden
from routing.models import ConfigRevision
from routing.policies import mentions


def target(revision: ConfigRevision) -> Config:
    """A group that has been made since keeps its members, and loses only what hub.yaml could give it."""
    config = history.config_of(revision)
    newer = Group.objects.exclude(name__in=[group.name for group in config.groups])
    kept = newer.filter(Q(user__isnull=False) | Q(name__in=NEVER_PRUNED)).distinct()
    bare = [GroupSpec.model_construct(name=group.name) for group in kept]
    return config.model_copy(update={"groups": (*config.groups, *bare)})


def undo_renames(revision: ConfigRevision) -> None:
    """So that grants, labels and members go back with the name. One whose old name is taken is removed as usual."""
    for renamed in ConfigRevision.objects.filter(pk__gt=revision.pk).values_list("renamed", flat=True):
        for name, old in renamed.get("agents", {}).items():
            agent = AgentConfig.objects.filter(name=name).first()
            if agent and not AgentConfig.objects.filter(name=old).exists():
                renaming.rename_agent(agent, old)
        for name, old in renamed.get("groups", {}).items():
            if not Group.objects.filter(name=old).exists():
                Group.objects.filter(name=name).update(name=old)


def follow_renamed_keys(revision: ConfigRevision) -> None:
    """Keys keep their names, so the policies that have come back must take those up."""
    for renamed in ConfigRevision.objects.filter(pk__gt=revision.pk).reverse().values_list("renamed", flat=True):
        for name, old in renamed.get("keys", {}).items():
            renaming.carry_policies(mentions.CALLER, old, name)


def plan_without_servers(revision: ConfigRevision, current: Config) -> ConfigPlan:
    """For a rollback from a web page, where nobody should be able to have the hub run a command."""
    config = target(revision)
    changes = store.changes_between(current, config)
    servers = [change.name for change in changes if change.section == "mcp_servers"]
    if servers:
        raise Forbidden(
            f"Going back would change MCP servers ({', '.join(servers)}), which only the command may do: "
            f"run `agenthub rollback {revision.pk}`."
        )
    return store.plan(config, current, prune=True, listings=stored_listings())
