"""A real MCP server. With a port it speaks streamable HTTP, and without one stdio."""

import asyncio
import os
import sys

from mcp.server.mcpserver import Image, MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("sums", log_level="ERROR")
calls = []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> dict[str, int]:
    """Add two numbers."""
    calls.append((a, b))
    return {"sum": a + b, "calls": len(calls)}


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def mutter(name: str) -> str:
    print(f"connecting with {os.environ[name]}", file=sys.stderr, flush=True)
    return "done"


@server.tool()
def process_id() -> int:
    return os.getpid()


@server.tool()
async def hang() -> str:
    await asyncio.sleep(3600)


@server.tool()
def plot() -> Image:
    return Image(data=b"\x89PNG\r\n\x1a\nthe plot", format="png")


@server.tool()
def die() -> str:
    os._exit(1)


if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
