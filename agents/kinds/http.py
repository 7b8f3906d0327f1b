"""Agents behind an HTTP endpoint."""

from collections.abc import Iterator

from agents.base import Agent
from agents.kinds.base import Kind, Providers
from agents.remote.http import HTTPTransport
from agents.spec import AgentSpec


class HTTPKind(Kind):
    label = "HTTP: an ai-query server, or any function that answers JSON"
    fields = ("url", "remote_id", "headers")
    remote = True

    def check(self, spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
        if not spec.url:
            yield "url", "is required"

    def build(self, agent_id: str, spec: AgentSpec, providers: Providers) -> Agent:
        return _transport(spec)(agent_id)

    async def examine(self, spec: AgentSpec, providers: Providers) -> None:
        await _transport(spec).examine()


def _transport(spec: AgentSpec) -> HTTPTransport:
    return HTTPTransport(spec.url, spec.headers, remote_id=spec.remote_id)
