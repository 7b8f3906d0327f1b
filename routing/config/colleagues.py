"""The configuration and the caller's access say whom an agent may hand a message over to, and whom it may consult."""

from collections.abc import Iterable

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.kinds.registry import KINDS
from routing.access.rights import Access
from routing.config.snapshot import Snapshot


def receivers(snapshot: Snapshot, agent: AgentSpec, access: Access) -> list[AgentSpec]:
    """Return those that the agent may hand over to. `all` means those that the router could have chosen."""
    if agent.hands_over_to == "all":
        return _usable(snapshot, agent, [name for name in snapshot.routable if name != FALLBACK], access)
    return _usable(snapshot, agent, agent.hands_over_to, access)


def advisers(snapshot: Snapshot, agent: AgentSpec, access: Access) -> list[AgentSpec]:
    """Return those that the agent may consult."""
    return [each for each in _usable(snapshot, agent, agent.consults, access) if not why_not_consulted(each)]


def why_not_consulted(agent: AgentSpec) -> str:
    """Return why no agent may consult this one, or nothing if they may."""
    if agent.private:
        return "it is private"
    if agent.side_effects:
        return "it has side effects"
    if acts_unseen(agent):
        return "it is remote, and has not declared side_effects: false"
    return ""


def acts_unseen(agent: AgentSpec) -> bool:
    """Return whether the agent may act by itself, where the gate sees no call."""
    if agent.side_effects is None:
        return KINDS[agent.kind].remote
    return agent.side_effects


def _usable(snapshot: Snapshot, agent: AgentSpec, names: Iterable[str], access: Access) -> list[AgentSpec]:
    if agent.private:
        return []
    named = [snapshot.agents[name] for name in names if name in snapshot.agents and name != agent.name]
    return [each for each in named if each.enabled and access.reaches(each.name)]
