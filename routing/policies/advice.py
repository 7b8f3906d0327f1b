"""The one policy that every hub whose agents can act should have."""

from collections.abc import Iterable, Sequence

from agents.config.spec import AgentSpec
from agents.tools.registry import ToolRegistry, is_granted
from routing.policies.spec import EVERY_TOOL, PolicySpec

WHEN_UNSURE = '{name: when-unsure, tool: "*", when: route.inferred, effect: confirm}'


def unguarded_tools(agents: Iterable[AgentSpec], tools: ToolRegistry, policies: Sequence[PolicySpec]) -> list[str]:
    """The tools with side effects that an agent would run on a request which the hub has only inferred."""
    guarded = {policy.tool for policy in policies if not policy.when or "inferred" in policy.when}
    if EVERY_TOOL in guarded:
        return []
    grants = {grant for agent in agents if agent.enabled for grant in agent.tools}
    return [
        tool.name for tool in tools if tool.side_effects and is_granted(tool.name, grants) and tool.name not in guarded
    ]


def describe_risk(tools: Sequence[str]) -> str:
    named = ", ".join(tools[:3]) + (" and others" if len(tools) > 3 else "")
    return f"agents can run {named} on a request that the hub has only inferred, such as a later part of a message"
