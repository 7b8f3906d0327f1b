"""Finds the hand-overs, consultations and tool grants that can never work.

These are warnings and not errors, so that tightening one agent is never blocked by another that names it.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from agents.base import CONSULT, HAND_OVER
from agents.config.spec import AgentSpec
from agents.kinds.registry import KINDS
from agents.tools.registry import is_granted
from routing.config.colleagues import why_not_consulted


@dataclass(frozen=True)
class ColleagueWarning:
    agent: str
    problem: str
    fix: str
    # The other agent, if its settings are the cause.
    colleague: str = ""

    def __str__(self) -> str:
        return f"The agent {self.agent} {self.problem}. {self.fix}"


def colleague_warnings(agents: Iterable[AgentSpec]) -> list[ColleagueWarning]:
    """Return the warnings about these agents, which are all of a hub's."""
    by_name = {agent.name: agent for agent in agents}
    found: list[ColleagueWarning] = []
    for agent in by_name.values():
        if agent.hands_over_to:
            found += _about_handing_over(agent)
        if agent.consults:
            found += _about_consulting(agent, by_name)
        if agent.tools and KINDS[agent.kind].remote:
            found += _about_remote_tools(agent)
    return found


def _about_handing_over(agent: AgentSpec) -> Iterator[ColleagueWarning]:
    if agent.private:
        yield ColleagueWarning(agent.name, "can never hand over, because it is private", "Empty its hands_over_to.")
    elif agent.side_effects:
        problem = "can never hand over, because with side_effects: true it always counts as having acted"
        yield ColleagueWarning(agent.name, problem, "Empty its hands_over_to, or have it act through tools.")
    elif KINDS[agent.kind].calls_model and is_granted(HAND_OVER, agent.tools):
        problem = f"can never hand over, because its own tool named {HAND_OVER} takes that name"
        yield ColleagueWarning(agent.name, problem, "Rename that tool, or empty its hands_over_to.")


def _about_consulting(agent: AgentSpec, agents: Mapping[str, AgentSpec]) -> Iterator[ColleagueWarning]:
    if agent.private:
        yield ColleagueWarning(agent.name, "can never consult, because it is private", "Empty its consults.")
        return
    if is_granted(CONSULT, agent.tools):
        problem = f"can never consult, because its own tool named {CONSULT} takes that name"
        yield ColleagueWarning(agent.name, problem, "Rename that tool, or empty its consults.")
        return
    for name in agent.consults:
        reason = why_not_consulted(agents[name]) if name in agents else ""
        if reason:
            fix = f"Take {name} out of the consults of {agent.name}, or change {name}."
            yield ColleagueWarning(agent.name, f"can never consult {name}: {reason}", fix, colleague=name)


def _about_remote_tools(agent: AgentSpec) -> Iterator[ColleagueWarning]:
    if not any("{turn_token}" in value for value in agent.headers.values()):
        problem = "can never call its tools, because none of its headers has {turn_token}"
        yield ColleagueWarning(agent.name, problem, 'Add a header such as X-Hub-Token: "{turn_token}".')
