"""What going back to a revision would do. `ConfigService.rollback` does it."""

from agents.tools.catalogue import stored_listings
from routing.config import history, store
from routing.config.schema import Config
from routing.config.store import ConfigPlan
from routing.errors import Forbidden
from routing.models import ConfigRevision


def plan_without_servers(revision: ConfigRevision, current: Config) -> ConfigPlan:
    """For a rollback from a web page, where nobody should be able to have the hub run a command."""
    config = history.config_of(revision)
    changes = store.changes_between(current, config)
    servers = [change.name for change in changes if change.section == "mcp_servers"]
    if servers:
        raise Forbidden(
            f"Going back would change MCP servers ({', '.join(servers)}), which only the command may do: "
            f"run `agenthub rollback {revision.pk}`."
        )
    return store.plan(config, current, prune=True, listings=stored_listings())
