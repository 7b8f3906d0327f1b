"""The open connections to MCP servers: one for a server, and one for each user if its calls say who that is."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from agents.config.spec import McpServerSpec
from agents.tool_errors import NotRun
from agents.tools.asker import Asker
from agents.tools.mcp.connection import CLOSE_SECONDS, McpConnection, connect_seconds

MAX_USER_CONNECTIONS = 32
USER_IDLE_SECONDS = 300


@dataclass(eq=False)
class _PooledConnection:
    connection: McpConnection
    asker: Asker | None
    borrowers: int = 0
    last_used: float = field(default_factory=time.monotonic)
    idle_timer: asyncio.TimerHandle | None = None


class McpPool:
    def __init__(self) -> None:
        self._open: list[_PooledConnection] = []
        self._closing: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def borrow(self, spec: McpServerSpec, asker: Asker | None) -> AsyncIterator[McpConnection]:
        """An open connection that is only ever used for `asker`. Raises `NotRun` if there is none in time."""
        deadline = asyncio.get_running_loop().time() + connect_seconds(spec)
        pooled = await self._reserve(spec, asker, deadline)
        try:
            try:
                async with asyncio.timeout_at(deadline):
                    await pooled.connection.wait_until_open()
            except TimeoutError:
                raise pooled.connection.unavailable() from None
            yield pooled.connection
        finally:
            self._release(pooled)

    async def close(self, *, keep: frozenset[str] = frozenset()) -> None:
        """Close the connections, but for those to the servers in `keep`."""
        for pooled in list(self._open):
            if pooled.connection.spec.name not in keep:
                self._discard(pooled)
        if self._closing:
            await asyncio.wait(self._closing, timeout=CLOSE_SECONDS)

    async def _reserve(self, spec: McpServerSpec, asker: Asker | None, deadline: float) -> _PooledConnection:
        pooled = self._find_or_open(spec, asker)
        while pooled is None:
            if asyncio.get_running_loop().time() >= deadline:
                raise NotRun(f"the MCP server {spec.name} is busy with the calls of {MAX_USER_CONNECTIONS} other users")
            await asyncio.sleep(0.02)
            pooled = self._find_or_open(spec, asker)
        pooled.borrowers += 1
        if pooled.idle_timer:
            pooled.idle_timer.cancel()
        return pooled

    def _find_or_open(self, spec: McpServerSpec, asker: Asker | None) -> _PooledConnection | None:
        """Return the asker's connection, or None if the server has all that it may and each is in use."""
        self._retire_outdated(spec)
        siblings = self._to_server(spec.name)
        for pooled in siblings:
            if pooled.asker == asker and pooled.connection.usable:
                return pooled

        of_users = [pooled for pooled in siblings if pooled.asker]
        if asker and len(of_users) >= MAX_USER_CONNECTIONS:
            idle = [pooled for pooled in of_users if not pooled.borrowers]
            if not idle:
                return None
            self._discard(min(idle, key=lambda pooled: pooled.last_used))
        opened = _PooledConnection(McpConnection(spec, asker), asker)
        self._open.append(opened)
        return opened

    def _retire_outdated(self, spec: McpServerSpec) -> None:
        """Close the connections that are no longer usable. One that is in use stays open until its calls end."""
        for pooled in self._to_server(spec.name):
            if pooled.connection.spec != spec:
                pooled.connection.usable = False
            if not pooled.connection.usable and not pooled.borrowers:
                self._discard(pooled)

    def _release(self, pooled: _PooledConnection) -> None:
        pooled.borrowers -= 1
        pooled.last_used = time.monotonic()
        if pooled.borrowers:
            return
        if not pooled.connection.usable:
            self._discard(pooled)
        elif pooled.asker:
            pooled.idle_timer = asyncio.get_running_loop().call_later(USER_IDLE_SECONDS, self._discard, pooled)

    def _discard(self, pooled: _PooledConnection) -> None:
        if pooled not in self._open:
            return
        self._open.remove(pooled)
        if pooled.idle_timer:
            pooled.idle_timer.cancel()
        pooled.connection.close()
        self._closing.add(pooled.connection.task)
        pooled.connection.task.add_done_callback(self._closing.discard)

    def _to_server(self, name: str) -> list[_PooledConnection]:
        return [pooled for pooled in self._open if pooled.connection.spec.name == name]
