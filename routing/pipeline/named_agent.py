"""Finds the agent that a request names, and checks that its caller may use it."""

import asyncio

from agents.runtime.registered import RegisteredAgent
from agents.support.text import unknown
from routing.access.rights import NO_ACCESS
from routing.config.live import LiveConfig
from routing.config.snapshot import Snapshot
from routing.errors import Forbidden, UnknownAgent
from routing.pipeline.request import HubRequest


async def find_named_agent(config: LiveConfig, request: HubRequest) -> tuple[Snapshot, RegisteredAgent | None]:
    """With the snapshot that it was found in. None if the request leaves the choice to the router."""
    snapshot = config.snapshot
    if not request.agent:
        return snapshot, None
    if not request.access.has_allowance:
        raise Forbidden(NO_ACCESS)
    agent = await _look_up(snapshot, request)
    if not agent or not agent.spec.enabled:
        snapshot = await config.reload()
        agent = await _look_up(snapshot, request)
    if not agent:
        raise UnknownAgent(f"agent: {unknown('agent', request.agent, snapshot.routable_for(request.access))}")
    if not request.access.reaches(agent.name):
        raise Forbidden(f'agent: this caller may not use "{request.agent}"')
    if not agent.spec.enabled:
        raise UnknownAgent(f'agent: "{request.agent}" is disabled')
    return snapshot, agent


async def _look_up(snapshot: Snapshot, request: HubRequest) -> RegisteredAgent | None:
    """What follows an approval goes back to the very agent that made the call, whatever the patterns say."""
    if request.approval:
        return snapshot.registered_agents.get(request.approval.agent)
    if snapshot.registry.may_be_slow:
        return await asyncio.to_thread(snapshot.resolve, request.agent)
    return snapshot.resolve(request.agent)
