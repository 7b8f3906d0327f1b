"""One connection to an MCP server, over stdio or streamable HTTP."""

import asyncio
import contextvars
import importlib
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from agents.config import placeholders
from agents.config.spec import McpServerSpec
from agents.net import addresses
from agents.support import secrets
from agents.support.extras import missing_extra
from agents.tool_errors import NotRun, ToolFailed
from agents.tools.asker import Asker
from agents.tools.mcp.credentials import Credentials
from agents.tools.mcp.exchange import McpExchange, current_exchange, note_response, note_result
from agents.tools.mcp.failures import ConnectionLost, classify_failure, describe_cause
from agents.tools.mcp.stderr import logged_stderr

CONNECT_SECONDS = 20
CLOSE_SECONDS = 5
PING_SECONDS = 0.25
# Shorter than servers' own, so that no call is written to a socket just as the server closes it.
KEEP_ALIVE_SECONDS = 1.5


def connect_seconds(spec: McpServerSpec) -> float:
    """Return how long to wait to connect: less than the call's timeout, so that it is known not to have run."""
    return min(CONNECT_SECONDS, 0.9 * spec.timeout)


class McpConnection:
    """The SDK's client must be closed by the task that opened it, so one task holds it for its whole life."""

    def __init__(self, spec: McpServerSpec, asker: Asker | None) -> None:
        self.spec = spec
        # False once new requests should take a new connection.
        self.usable = True
        self._user = asker.name if asker else ""
        self._credentials = Credentials(spec, asker.person if asker else None)
        self._error: Exception | None = None
        self._client: Any = None
        self._trouble = "it has not answered yet"
        self._settled = asyncio.Event()
        # It outlives the call that opened it, so it inherits nothing from that call.
        self.task = asyncio.create_task(self._hold(), context=contextvars.Context())

    async def wait_until_open(self) -> None:
        await self._settled.wait()
        if self._client is None:
            await self._credentials.raise_if_refused(self._error)
            raise self.unavailable()

    def unavailable(self) -> NotRun:
        return NotRun(f"the MCP server {self.spec.name} is not available: {self._trouble}")

    def close(self) -> None:
        self.usable = False
        self.task.cancel()
        if self.spec.url:  # the SDK would wait for ever for the server to confirm the end of the session
            self.task.get_loop().call_later(CLOSE_SECONDS, self.task.cancel)

    async def call_tool(self, name: str, args: dict[str, Any]) -> dict[str, Any]:
        """The result as the server sent it."""
        await self._check_alive()
        exchange = McpExchange("tools/call")
        try:
            return await self._request(exchange, lambda: self._client.call_tool(name, args))
        except Exception as error:
            if exchange.result is None:  # or else the tool has already begun
                await self._credentials.raise_if_refused(error, exchange)
            raise self._failure(error, exchange) from error

    async def list_tools(self, cursor: str | None) -> dict[str, Any]:
        """One page, as the server sent it."""
        await self._check_alive()
        exchange = McpExchange("tools/list")
        try:
            return await self._request(exchange, lambda: self._client.list_tools(cursor=cursor))
        except Exception as error:
            self.usable = False
            await self._credentials.raise_if_refused(error, exchange)
            failure = self._failure(error, exchange)
            if isinstance(failure, NotRun):
                raise failure from error
            raise NotRun(f"the MCP server {self.spec.name} did not list its tools: {self._cause(error)}") from error

    async def _request(self, exchange: McpExchange, send: Callable[[], Awaitable[Any]]) -> dict[str, Any]:
        token = current_exchange.set(exchange)
        try:
            await send()
        finally:
            current_exchange.reset(token)
        result: dict[str, Any] = self._credentials.hide(exchange.result or {})
        return result

    def _cause(self, error: Exception) -> str:
        return describe_cause(error, self._credentials.hide)

    def _failure(self, error: Exception, exchange: McpExchange) -> ToolFailed:
        from mcp.shared.exceptions import ConnectionClosedError

        failure = classify_failure(self.spec.name, error, self._cause(error), exchange)
        if isinstance(failure, ConnectionLost) or isinstance(error, ConnectionClosedError):
            self.usable = False
        return failure

    async def _check_alive(self) -> None:
        """Once a call is written to a dead process, nothing shows whether it died before the call or during it."""
        if self._client is None or (self.spec.command and await self._process_has_ended()):
            self.usable = False
            raise ConnectionLost(f"the MCP server {self.spec.name} is not available: it closed the connection")

    async def _process_has_ended(self) -> bool:
        from mcp.shared.exceptions import ConnectionClosedError

        try:
            async with asyncio.timeout(PING_SECONDS):
                await self._client.session.send_ping()
        except Exception as error:  # one that is busy, or knows no ping, is alive
            return isinstance(error, ConnectionClosedError)
        return False

    async def _hold(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                mcp = await asyncio.to_thread(importlib.import_module, "mcp")  # takes seconds
                async with asyncio.timeout(CONNECT_SECONDS):
                    transport = await self._http_transport(stack) if self.spec.url else self._stdio_transport(stack)
                    client = mcp.Client(transport, middleware=[note_result], validate_tool_results=False)
                    self._client = await stack.enter_async_context(client)
                self._settled.set()
                await asyncio.Future()
        except ImportError:
            self._trouble = f"MCP {missing_extra('mcp')}"
        except Exception as error:
            self._error = error
            self._trouble = self._cause(error)
        finally:
            self.usable = False
            self._client = None
            self._settled.set()

    async def _http_transport(self, stack: AsyncExitStack) -> Any:
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        await addresses.check_host(self.spec.url)
        headers = placeholders.fill_all(self.spec.headers, {"user": self._user})
        http = httpx2.AsyncClient(
            headers={name: value.strip() for name, value in headers.items()},
            timeout=httpx2.Timeout(None, connect=connect_seconds(self.spec) / 2),  # there may be two attempts
            limits=httpx2.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
            event_hooks={"response": [note_response, self._credentials.note]},
            auth=await self._credentials.http_auth(),
        )
        await stack.enter_async_context(http)
        # One call's dropped socket must not cut off the others.
        return streamable_http_client(self.spec.url, http_client=http, keep_open_on_network_error=True)

    def _stdio_transport(self, stack: AsyncExitStack) -> Any:
        from mcp import StdioServerParameters, stdio_client

        # The SDK passes on only a few harmless variables. `python` should mean the hub's own.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        command, *args = self.spec.command
        env = {"PATH": path} | secrets.reveal_all(self.spec.env)
        stderr = stack.enter_context(logged_stderr(self.spec.name))
        return stdio_client(StdioServerParameters(command=command, args=args, env=env), errlog=stderr)
