"""Connections to MCP servers, through the official SDK. A server that is down or hangs affects only itself."""

import asyncio
import importlib
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from agents import addresses, secrets
from agents.extras import missing_extra
from agents.spec import McpServerSpec
from agents.text import excerpt
from agents.tools.errors import NotRun, ToolFailed, UnknownResult

CONNECT_SECONDS = 20
MAX_TOOLS = 500

# A server's tools as it lists them: name, description, schema and whether they only read.
Listing = list[dict[str, Any]]


class Connection:
    """The SDK's client must be closed by the task that opened it, so one task holds it for its whole life."""

    def __init__(self, spec: McpServerSpec) -> None:
        self.spec = spec
        self._client: Any = None
        self._trouble = ""
        self._settled = asyncio.Event()
        self.task = asyncio.create_task(self._hold())

    async def client(self) -> Any:
        try:
            async with asyncio.timeout(min(CONNECT_SECONDS, 0.9 * self.spec.timeout)):
                await self._settled.wait()
        except TimeoutError:
            self._trouble = "it has not answered yet"
        if self._client is None:
            raise NotRun(f"the MCP server {self.spec.name} is not available: {self._trouble}")
        return self._client

    async def _hold(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                mcp = await asyncio.to_thread(importlib.import_module, "mcp")  # takes seconds
                async with asyncio.timeout(CONNECT_SECONDS):
                    self._client = await stack.enter_async_context(mcp.Client(await self._transport(stack)))
                self._settled.set()
                await asyncio.Future()
        except ImportError:
            self._trouble = f"MCP {missing_extra('mcp')}"
        except Exception as error:
            self._trouble = _cause(error)
        finally:
            self._client = None
            self._settled.set()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        import httpx2
        from mcp import StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        if self.spec.url:
            _, host, port = addresses.origin(self.spec.url)
            for *_, address in await asyncio.get_running_loop().getaddrinfo(host, port):
                addresses.check_resolved(str(address[0]))
            http = httpx2.AsyncClient(headers=secrets.reveal_all(self.spec.headers), timeout=None)
            return streamable_http_client(self.spec.url, http_client=await stack.enter_async_context(http))
        # The SDK passes on only a few harmless variables. `python` should mean the hub's own.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        command, *args = self.spec.command
        return StdioServerParameters(command=command, args=args, env={"PATH": path} | secrets.reveal_all(self.spec.env))


_connections: dict[tuple[asyncio.AbstractEventLoop, str], Connection] = {}
_closing: set[asyncio.Task[None]] = set()


def _connection(spec: McpServerSpec) -> Connection:
    key = (asyncio.get_running_loop(), spec.name)
    if (found := _connections.get(key)) and found.spec == spec and not found.task.done():
        return found
    if found:
        _drop(found)
    _connections[key] = Connection(spec)
    return _connections[key]


def _drop(connection: Connection) -> None:
    if _connections.get(key := (connection.task.get_loop(), connection.spec.name)) is connection:
        del _connections[key]
        connection.task.cancel()
        _closing.add(connection.task)
        connection.task.add_done_callback(_closing.discard)


async def close(*, keep: frozenset[str] = frozenset()) -> None:
    loop = asyncio.get_running_loop()
    for (owner, name), connection in list(_connections.items()):
        if owner is loop and name not in keep:
            _drop(connection)
    if closing := [task for task in _closing if task.get_loop() is loop]:
        await asyncio.wait(closing, timeout=5)


async def list_tools(spec: McpServerSpec) -> Listing:
    connection = _connection(spec)
    client, listing, cursor = await connection.client(), Listing(), None
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            while len(listing) < MAX_TOOLS:
                page = await client.list_tools(cursor=cursor, cache_mode="refresh")
                listing += map(_listed, page.tools)
                if not (cursor := page.next_cursor):
                    break
    except Exception as error:
        _drop(connection)
        raise NotRun(f"the MCP server {spec.name} did not list its tools: {_cause(error)}") from error
    return listing[:MAX_TOOLS]


async def call(spec: McpServerSpec, name: str, args: dict[str, Any]) -> Any:
    connection = _connection(spec)
    client = await connection.client()
    from mcp.shared.exceptions import ConnectionClosedError, MCPError

    try:
        result = await client.call_tool(name, args)
    except Exception as error:
        if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
            raise ToolFailed(_cause(error)) from error
        _drop(connection)
        raise UnknownResult(f"the connection to the MCP server {spec.name} was lost") from error
    text = "\n".join(getattr(block, "text", f"[{block.type}]") for block in result.content)
    if result.is_error:
        raise ToolFailed(excerpt(secrets.redact(text), 2000))
    structured = result.structured_content
    if isinstance(structured, dict) and structured.keys() == {"result"}:  # how servers wrap what is not an object
        return structured["result"]
    return text if structured is None else structured


def _listed(tool: Any) -> dict[str, Any]:
    read_only = bool(tool.annotations and tool.annotations.read_only_hint)
    return {
        "name": tool.name,
        "description": tool.description or "",
        "schema": tool.input_schema,
        "read_only": read_only,
    }


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return excerpt(secrets.redact(str(error) or type(error).__name__), 300)
