"""The connection pools for outbound HTTP."""

import socket
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import aiohttp

from agents.net import addresses

CONNECT_SECONDS = 10


class HttpSessions:
    def __init__(self) -> None:
        self._keeping = _new_session(keep_connections=True)
        self._closing = _new_session(keep_connections=False)

    async def send(
        self, method: str, url: str, headers: Mapping[str, str], body: Any, *, repeatable: bool
    ) -> aiohttp.ClientResponse:
        """Servers close a kept connection whenever they like, and llama.cpp does after every stream.

        A `repeatable` request that meets one goes again. Any other gets a new connection, since it might have arrived.
        """
        session = self._keeping if repeatable else self._closing
        while True:
            connection = SimpleNamespace(reused=False)
            try:
                return await session.request(
                    method, url, json=body, headers=headers, allow_redirects=False, trace_request_ctx=connection
                )
            except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
                if not connection.reused:
                    raise

    async def close(self) -> None:
        await self._keeping.close()
        await self._closing.close()


def _new_session(*, keep_connections: bool) -> aiohttp.ClientSession:
    watcher = aiohttp.TraceConfig()
    watcher.on_connection_reuseconn.append(_note_reuse)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=_open_socket, force_close=not keep_connections),
        cookie_jar=aiohttp.DummyCookieJar(),
        # Silence and total time are the dispatcher's to limit, alike for every kind of agent.
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
        trace_configs=[watcher],
    )


def _open_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
    """Checked here, after DNS, so that no name can lead to an address that is refused."""
    family, kind, protocol, _, address = address_info
    addresses.check_resolved(str(address[0]))
    return socket.socket(family, kind, protocol)


async def _note_reuse(session: Any, context: Any, details: Any) -> None:
    context.trace_request_ctx.reused = True
