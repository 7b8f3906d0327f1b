"""Lists and calls an MCP server's tools, on a new connection if the old one turns out to be lost."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from agents.config.spec import McpServerSpec
from agents.tool_errors import NotConnected, NotRun
from agents.tools.asker import Asker, current_asker
from agents.tools.mcp.account import Account
from agents.tools.mcp.connection import CONNECT_SECONDS, McpConnection
from agents.tools.mcp.failures import ConnectionLost
from agents.tools.mcp.listing import MAX_TOOLS, Listing, read_listing
from agents.tools.mcp.pool import McpPool
from agents.tools.mcp.results import read_result

Answer = TypeVar("Answer")


class McpClient:
    def __init__(self) -> None:
        self.pool = McpPool()

    async def close(self) -> None:
        await self.pool.close()

    async def list_tools(self, spec: McpServerSpec, asker: Asker | None = None) -> Listing:
        return await self._send(spec, asker, _list_every_page)

    async def call(self, spec: McpServerSpec, name: str, args: dict[str, Any]) -> Any:
        asker = None
        if spec.per_user:
            asker = current_asker.get()
            if asker is None:
                raise NotRun(f"the MCP server {spec.name} needs a user, and this call has none")
        result = await self._send(spec, asker, lambda connection: connection.call_tool(name, args))
        return read_result(spec.name, result)

    async def _send(
        self, spec: McpServerSpec, asker: Asker | None, request: Callable[[McpConnection], Awaitable[Answer]]
    ) -> Answer:
        """`ConnectionLost` is the one failure after which a request is sent again, and then only once."""
        if spec.uses_oauth and asker and not (asker.person and await Account(spec, asker.person).exists()):
            raise NotConnected(spec.name)
        try:
            async with self.pool.borrow(spec, asker) as connection:
                return await request(connection)
        except ConnectionLost:
            async with self.pool.borrow(spec, asker) as connection:
                return await request(connection)


async def _list_every_page(connection: McpConnection) -> Listing:
    listing: Listing = []
    cursor = None
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            while len(listing) < MAX_TOOLS:
                page = await connection.list_tools(cursor)
                listing += read_listing(page)
                cursor = page.get("nextCursor")
                if not cursor:
                    break
    except TimeoutError as error:
        connection.usable = False
        raise NotRun(f"the MCP server {connection.spec.name} did not list its tools in time") from error
    return listing[:MAX_TOOLS]
