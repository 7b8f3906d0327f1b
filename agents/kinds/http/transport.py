"""Agents behind HTTP, in ai-query's protocol. A function that answers `{"response": ...}` is enough."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, suppress
from urllib.parse import quote, urlsplit

import aiohttp

from agents.base import Agent, Transport, Turn
from agents.config import placeholders
from agents.errors import AgentError, EndedEarly, Fault
from agents.kinds.shared_history import HistorySharingAgent
from agents.net import outbound
from agents.net.addresses import check_url
from agents.support import resources
from agents.support.usage_reports import take_report
from agents.usage import CallUsage


class HTTPTransport(Transport):
    """Calls `url/REMOTE_ID`. The server keeps history by that id, so by default it includes the conversation."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        *,
        remote_id: str = placeholders.DEFAULT_REMOTE_ID,
        share_history: bool = False,
    ) -> None:
        self.url = check_url(url)
        self.headers = dict(headers or {})
        self.remote_id = placeholders.check_remote_id(remote_id)
        self.share_history = share_history

    def __call__(self, agent_id: str) -> Agent:
        agent = _HTTPAgent(agent_id, self)
        if self.share_history:
            return HistorySharingAgent(agent)
        return agent

    async def check_health(self) -> None:
        await outbound.reach(self.url, placeholders.fill_all(self.headers, placeholders.values("", None)))


class UnstreamedServers(set[str]):
    """The URLs that turned out not to have the streaming route."""


class _HTTPAgent(Agent):
    def __init__(self, agent_id: str, transport: HTTPTransport) -> None:
        super().__init__(agent_id)
        self.transport = transport

    async def reply(self, turn: Turn) -> AsyncIterator[str]:
        base = self.transport.url
        given = placeholders.values(self.id, turn)
        headers = placeholders.fill_all(self.transport.headers, given)
        remote_id = quote(placeholders.fill(self.transport.remote_id, given), "@%")
        if not remote_id.strip("."):
            raise AgentError(Fault.REJECTED, f'"{remote_id}" cannot be a remote id')

        unstreamed = resources.cache(UnstreamedServers)
        streaming_modes = [True, False]
        if base in unstreamed:
            streaming_modes = [False]
        for streamed in streaming_modes:
            url = _url(base, remote_id, streamed=streamed)
            async with outbound.request("POST", url, headers, {"action": "chat", "message": turn.text}) as response:
                if streamed and response.status in (403, 404, 405):  # gateways answer 403 for a route that they lack
                    continue
                await outbound.require_ok(response)
                if not streamed:
                    unstreamed.add(base)
                usage = CallUsage()
                try:
                    async with aclosing(_pieces(response, usage)) as pieces:
                        async for piece in pieces:
                            yield piece
                finally:
                    turn.usage.add_call(usage)
                return


def _url(base: str, remote_id: str, *, streamed: bool) -> str:
    parts = urlsplit(base)
    path = f"{parts.path.rstrip('/')}/{remote_id}"
    query = parts.query
    if streamed:
        path += "/chat"
        if query:
            query += "&"
        query += "stream=true"
    return parts._replace(path=path, query=query).geturl()


async def _pieces(response: aiohttp.ClientResponse, usage: CallUsage) -> AsyncGenerator[str]:
    if response.content_type != "text/event-stream":
        raw = await outbound.read(response)
        body = outbound.parse_json(raw)
        if not isinstance(body, dict) or not isinstance(body.get("response"), str):
            raise AgentError(Fault.BAD_REPLY, f'the reply has no "response": {outbound.quoted(raw)}')
        take_report(usage, body.get("usage"))
        yield body["response"]
        return
    has_yielded = False
    async with aclosing(outbound.events(response)) as events:
        async for name, data in events:
            if name == "error":
                raise AgentError(Fault.UPSTREAM, outbound.quoted(data))
            if name == "usage":
                with suppress(AgentError):
                    take_report(usage, outbound.parse_json(data))
            if name == "chunk" or (name == "end" and not has_yielded):
                has_yielded = True
                yield outbound.parse_json(data)
            if name == "end":
                return
    raise EndedEarly("the stream closed without an end event")
