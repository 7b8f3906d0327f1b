"""MCP servers, through the official SDK. A server that is down or hangs affects only itself."""

from typing import Any

from agents.config.spec import McpServerSpec
from agents.support import resources
from agents.tools.asker import Asker
from agents.tools.mcp.client import McpClient
from agents.tools.mcp.listing import Listing

__all__ = ["Listing", "McpClient", "call", "list_tools"]


async def call(spec: McpServerSpec, name: str, args: dict[str, Any]) -> Any:
    async with resources.borrow(McpClient) as client:
        return await client.call(spec, name, args)


async def list_tools(spec: McpServerSpec, asker: Asker | None = None) -> Listing:
    async with resources.borrow(McpClient) as client:
        return await client.list_tools(spec, asker)
