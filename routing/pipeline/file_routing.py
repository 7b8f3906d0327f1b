"""Where a message goes when it has files: by its text, to an agent that accepts them all."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.files import FileInfo, is_accepted
from routing.classify.intent import Intent, RoutingQuery, Stage
from routing.config.snapshot import Snapshot
from routing.request import notices
from routing.request.plan import Notice
from routing.request.request import HubRequest

Classify = Callable[[RoutingQuery], Awaitable[list[Intent]]]


def refused_by(agent: AgentSpec, files: Sequence[FileInfo]) -> list[FileInfo]:
    return [file for file in files if not is_accepted(file.media_type, agent.accepts)]


async def route_with_files(query: RoutingQuery, files: Sequence[FileInfo], classify: Classify) -> list[Intent]:
    """If no agent that accepts the files suits the text, this is the best one that does not. The caller is told."""
    fitting = {name: agent for name, agent in query.agents.items() if not refused_by(agent, files)}
    if not query.text.strip():
        return [_by_files_alone(query, fitting) or Intent(FALLBACK, 0.0, Stage.FILES, "No agent accepts its files.")]
    intents = await classify(query)
    if not fitting or any(intent.agent in fitting for intent in intents):
        return intents
    best = intents[0].agent
    if best == FALLBACK:
        return [_by_files_alone(query, fitting) or intents[0]]
    others = await classify(replace(query, agents=fitting | {FALLBACK: query.agents[FALLBACK]}))
    second = others[0]
    if len(others) > 1 or second.agent not in fitting:
        return intents
    reason = f"{best} does not accept its files. {second.reason}"
    return [replace(second, reason=reason, overruled=best, inferred=True, without_files=best)]


def refusal(request: HubRequest, agents: Sequence[str], snapshot: Snapshot) -> Notice | None:
    """Return a notice if none of the chosen agents takes all the files. No file is passed over in silence."""
    specs = [snapshot.registered_agents[agent].spec for agent in agents]
    if all(refused_by(spec, request.files) for spec in specs):
        return Notice(_refusal(specs[0], request.files, snapshot.routable_for(request.access)))
    return None


def explain_detour(files: Sequence[FileInfo], intent: Intent, snapshot: Snapshot) -> str:
    refused = refused_by(snapshot.agents[intent.without_files], files)
    return notices.files_went_elsewhere(intent.without_files, refused, intent.agent)


def _refusal(best: AgentSpec, files: Sequence[FileInfo], routable: Mapping[str, AgentSpec]) -> str:
    takers = [name for name, agent in routable.items() if not refused_by(agent, files)]
    if takers or best.name != FALLBACK:
        return notices.files_not_accepted(best.name, refused_by(best, files), takers)
    unwanted = [file for file in files if all(refused_by(agent, [file]) for agent in routable.values())]
    return notices.files_not_accepted(FALLBACK, unwanted, []) if unwanted else notices.FILES_NOT_TOGETHER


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
