"""A message with files goes by its text to an agent that accepts them. No file is passed over in silence."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.files import FileInfo, is_accepted
from agents.marks import UNMARKED
from routing.classify.intent import Intent, RoutingQuery, Stage
from routing.config.snapshot import Snapshot
from routing.models.records import Aside
from routing.request import notices
from routing.request.plan import Notice
from routing.request.request import HubRequest

Classify = Callable[[RoutingQuery], Awaitable[list[Intent]]]


def refused_by(agent: AgentSpec, files: Sequence[FileInfo]) -> list[FileInfo]:
    return [file for file in files if not is_accepted(file.media_type, agent.accepts)]


def takes_fewer(agent: AgentSpec, other: AgentSpec, files: Sequence[FileInfo]) -> bool:
    """Return whether the agent refuses any of the files that the other takes."""
    return not set(refused_by(agent, files)) <= set(refused_by(other, files))


async def route_with_files(query: RoutingQuery, files: Sequence[FileInfo], classify: Classify) -> list[Intent]:
    """Route by the text, and pass over an agent that cannot take the files if another suits the text and can."""
    fitting = _best_takers(query.agents, files)
    if not query.text.strip():
        return [_by_files_alone(query, fitting) or Intent(FALLBACK, 0.0, Stage.FILES, "No agent accepts its files.")]
    intents = await classify(query)
    best = intents[0].agent
    if len(intents) > 1 or not fitting or best in fitting:
        return intents
    if best == FALLBACK:
        return [_by_files_alone(query, fitting) or intents[0]]
    # No file that the best agent would have read is given up for the sake of others.
    refused = set(refused_by(query.agents[best], files))
    fitting = {name: agent for name, agent in fitting.items() if set(refused_by(agent, files)) < refused}
    if not fitting:
        return intents
    others = await classify(replace(query, agents=fitting | {FALLBACK: query.agents[FALLBACK]}))
    second = others[0]
    if len(others) > 1 or second.agent not in fitting:
        return intents
    reason = f"{best} does not accept its files. {second.reason}"
    return [replace(second, reason=reason, overruled=best, inferred=True, without_files=best)]


def refusal(request: HubRequest, agents: Sequence[str], snapshot: Snapshot) -> Notice | None:
    """Return a notice if the message asks for one thing, and its agent takes none of the files.

    A reply in a set format has no room to name a file that is left out, so there one such file is enough.
    """
    left_out = _left_out(request.files, agents, snapshot)
    can_go_on = len(agents) > 1 or len(left_out) < len(request.files)
    if not left_out or (can_go_on and request.wants_text):
        return None
    takers = list(_best_takers(snapshot.routable_for(request.access), left_out))
    invites_retry = bool(takers) and request.door.shows_conversation
    text = notices.files_not_accepted(agents[0], left_out, takers, can_retry=invites_retry)
    return Notice(text, invites_retry=invites_retry)


def opening(request: HubRequest, intents: Sequence[Intent], snapshot: Snapshot) -> list[Aside]:
    """Return what the hub says first: that the files led to another agent, and which of them no agent is given."""
    if not (request.files and request.wants_text):
        return []
    said = []
    first = intents[0]
    if first.without_files:
        refused = refused_by(snapshot.agents[first.without_files], request.files)
        said.append(notices.files_went_elsewhere(first.without_files, refused, first.agent))
    agents = list(dict.fromkeys(intent.agent for intent in intents))
    left_out = _left_out(request.files, agents, snapshot)
    if left_out:
        takers = list(_best_takers(snapshot.routable_for(request.access), left_out))
        said.append(notices.going_on_without(agents, left_out, takers))
    return [Aside(text=text, marks=UNMARKED) for text in said]


def _left_out(files: Sequence[FileInfo], agents: Sequence[str], snapshot: Snapshot) -> list[FileInfo]:
    """Return the files that none of these agents takes."""
    left_out = list(files)
    for agent in agents:
        left_out = refused_by(snapshot.registered_agents[agent].spec, left_out)
    return left_out


def _best_takers(agents: Mapping[str, AgentSpec], files: Sequence[FileInfo]) -> dict[str, AgentSpec]:
    """Return the agents that take all of the files, or else those that take the most of them."""
    taken = {name: len(files) - len(refused_by(agent, files)) for name, agent in agents.items()}
    most = max(taken.values(), default=0)
    return {name: agent for name, agent in agents.items() if most and taken[name] == most}


def _by_files_alone(query: RoutingQuery, fitting: dict[str, AgentSpec]) -> Intent | None:
    usable = [name for name, agent in fitting.items() if agent.enabled]
    if query.previous and query.previous.agent in usable:
        reason = f"The conversation is with {query.previous.agent}, which accepts its files."
        return Intent(query.previous.agent, 1.0, Stage.FOLLOW_UP, reason, inferred=True)
    if not usable:
        return None
    agent = min(usable, key=lambda name: name in query.acting)
    reason = f"Its text points to no agent, and {agent} accepts its files."
    return Intent(agent, 1 / len(usable), Stage.FILES, reason, inferred=True)
