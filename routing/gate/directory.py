from typing import Any

from agents.tools.registry import is_granted
from routing.config.snapshot import Snapshot


def describe_tools(snapshot: Snapshot) -> list[dict[str, Any]]:
    """Each tool, the agents and keys that may use it and which policies guard it."""
    keys = [key for key in snapshot.keys.values() if not key.has_expired]
    return [
        {
            "name": tool.name,
            "description": tool.description,
            "schema": tool.schema,
            "side_effects": tool.side_effects,
            "timeout": tool.timeout,
            "agents": [agent.name for agent in snapshot.agents.values() if is_granted(tool.name, agent.tools)],
            "keys": [key.caller.name for key in keys if is_granted(tool.name, key.tools)],
            "policies": [policy.name for policy in snapshot.policies_for(tool)],
        }
        for tool in snapshot.tools
    ]
