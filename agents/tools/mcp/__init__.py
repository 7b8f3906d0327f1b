"""MCP servers, through the official SDK. A server that is down or hangs affects only itself."""

from agents.tools.mcp.client import McpClient
from agents.tools.mcp.listing import Listing

__all__ = ["Listing", "call", "close", "list_tools"]

_client = McpClient()

call = _client.call
list_tools = _client.list_tools
close = _client.pool.close
