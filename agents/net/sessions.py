"""The connection pools for outbound HTTP."""

import socket
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import aiohttp
from multidict import CIMultiDict

from agents.net import addresses
from agents.net.payload import JsonPayload

CONNECT_SECONDS = 10


class HttpSessions:
    def __init__(self) -> None:
        self._keep_alive = _new_session(keep_connections=True)
        self._single_use = _new_session(keep_connections=False)

    async def send(
        self, method: str, url: str, headers: Mapping[str, str], body: Any, *, repeatable: bool
    ) -> aiohttp.ClientResponse:
        """Servers close a kept connection whenever they like, and llama.cpp does after every stream.

        A `repeatable` request is sent again if its reused connection was closed. Any other request always gets a new
        connection: a failed attempt might have arrived, so it could not be retried.
        """
        session = self._keep_alive if repeatable else self._single_use
        payload = None if body is None or isinstance(body, bytes) else JsonPayload(body)
        if payload:
            headers = CIMultiDict(headers)
            headers.setdefault("Content-Type", "application/json")
            headers["Content-Length"] = str(len(payload))
        while True:
            connection = SimpleNamespace(reused=False)
            data = payload.content() if payload else body
            try:
                return await session.request(
                    method, url, headers=headers, allow_redirects=False, trace_request_ctx=connection, data=data
                )
            except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
                if not connection.reused:
                    raise

    async def close(self) -> None:
        await self._keep_alive.close()
        await self._single_use.close()


def _new_session(*, keep_connections: bool) -> aiohttp.ClientSession:
    trace_config = aiohttp.TraceConfig()
    trace_config.on_connection_reuseconn.append(_note_reuse)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=_open_socket, force_close=not keep_connections),
        cookie_jar=aiohttp.DummyCookieJar(),
        # The dispatcher limits idle and total time, in the same way for every kind of agent.
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
        trace_configs=[trace_config],
    )


def _open_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
    """Checked here, after DNS, so that no name can lead to an address that is refused."""
    family, kind, protocol, _, address = address_info
    addresses.check_resolved(str(address[0]))
    return socket.socket(family, kind, protocol)


async def _note_reuse(session: Any, context: Any, details: Any) -> None:
    context.trace_request_ctx.reused = True
