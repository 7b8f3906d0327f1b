"""Decides from the evidence whether a request that gave no result did not run, failed, or may have run."""

from collections.abc import Callable

from agents.support import secrets
from agents.support.text import excerpt
from agents.tool_errors import NotRun, ToolFailed, UnknownResult
from agents.tools.mcp.exchange import McpExchange

# A request with one of these statuses, or with a redirect that was not followed, reached no tool.
_REFUSED_STATUSES = (401, 403, 404, 405, 406, 407, 413, 415, 429, 431)
_TIMEOUT_STATUSES = (408, 499)
_READABLE_TYPES = ("application/json", "text/event-stream")


class ConnectionLost(NotRun):
    """The connection was gone before the request could run, so it is safe to send it on a new one."""


def classify_failure(server: str, error: Exception, cause: str, exchange: McpExchange) -> ToolFailed:
    status = exchange.status
    if status and status >= 300:
        cause = f"HTTP {status}: {cause}"
    # With a result in hand this was a later round of the call, and the tool has already begun.
    if exchange.result is None:
        if exchange.session_forgotten or (status is None and _never_connected(error)):
            return ConnectionLost(f"the MCP server {server} is not available: {cause}")
        if status and (status in _REFUSED_STATUSES or 300 <= status < 400):
            return NotRun(f"the MCP server {server} refused the request: {cause}")
    if _is_servers_own_error(error) and not _answer_went_astray(exchange):
        return ToolFailed(cause)
    return UnknownResult(f"the MCP server {server} gave no readable answer ({cause}). The tool may have run")


def describe_cause(error: BaseException, hide_tokens: Callable[[str], str]) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return excerpt(secrets.redact(hide_tokens(str(error)) or type(error).__name__), 300)


def _never_connected(error: Exception) -> bool:
    import httpx2

    return isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)


def _answer_went_astray(exchange: McpExchange) -> bool:
    """A gateway may give any 5xx after passing the request on."""
    if exchange.status is None:
        return False
    if exchange.status >= 500 or exchange.status == 202 or exchange.status in _TIMEOUT_STATUSES:
        return True
    return exchange.status < 300 and not exchange.content_type.startswith(_READABLE_TYPES)


def _is_servers_own_error(error: Exception) -> bool:
    """Return whether the server sent the error. The SDK and proxies make one up when they have no answer."""
    from mcp.shared.exceptions import ConnectionClosedError, MCPError
    from mcp.types import CONNECTION_CLOSED, PARSE_ERROR, REQUEST_TIMEOUT

    if not isinstance(error, MCPError) or isinstance(error, ConnectionClosedError):
        return False
    if error.code == CONNECTION_CLOSED:  # servers also use this code for errors of every kind
        return "SSE stream" not in error.message and "Connection closed" not in error.message
    return error.code not in (PARSE_ERROR, REQUEST_TIMEOUT)
