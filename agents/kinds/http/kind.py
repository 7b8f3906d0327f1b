"""Agents behind an HTTP endpoint."""

from agents.base import Agent
from agents.config.spec import AgentSpec
from agents.kinds.base import Providers, RemoteKind
from agents.kinds.http.transport import HTTPTransport


class HTTPKind(RemoteKind):
    label = "HTTP: an ai-query server, or any function that answers JSON"
    fields = ("url", "remote_id", "headers", "share_history", "trusted", "tools")
    url_advice = "Check its url, which for an ai-query server ends in /agent, and its remote_id."

    def build(self, agent_id: str, spec: AgentSpec, providers: Providers) -> Agent:
        return _transport(spec)(agent_id)

    async def check_health(self, spec: AgentSpec, providers: Providers) -> None:
        await _transport(spec).check_health()


def _transport(spec: AgentSpec) -> HTTPTransport:
    return HTTPTransport(spec.url, spec.headers, remote_id=spec.remote_id, share_history=spec.share_history)
