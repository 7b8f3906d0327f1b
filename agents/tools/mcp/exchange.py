"""Notes what came back for one request, before the SDK interprets it.

The SDK refuses a whole result for one odd part, and reports most HTTP statuses with the same error.
"""

import json
import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agents.tools.mcp.listing import page_for_sdk

# The standard answer to a forgotten session is 404, but many servers say it in the body of a 400.
_NO_SESSION = re.compile(
    rb"(no valid|invalid|unknown|expired|missing) session|session( id)? (not found|expired)|not initialized", re.I
)


@dataclass
class McpExchange:
    method: str
    # The JSON-RPC result, as it was sent.
    result: dict[str, Any] | None = None
    # Over HTTP only.
    status: int | None = None
    content_type: str = ""
    session_forgotten: bool = False


# The SDK sends each message in the context of the task that asked for it.
current_exchange: ContextVar[McpExchange | None] = ContextVar("current_exchange", default=None)


async def note_result(message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """SDK middleware. It keeps the result, and passes on one without the parts that the hub reads itself."""
    result = await call_next(message)
    exchange = current_exchange.get()
    if exchange and exchange.method == message.method:
        exchange.result = result
    if message.method == "tools/list":
        return page_for_sdk(result)
    if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        return {"resultType": "complete", "content": []}
    return result


async def note_response(response: Any) -> None:
    """A hook for the HTTP client."""
    exchange = current_exchange.get()
    request = response.request
    if exchange is None or request.method != "POST":
        return
    if json.loads(await request.aread()).get("method") != exchange.method:
        return
    exchange.status = response.status_code
    exchange.content_type = response.headers.get("content-type", "").lower()
    if "mcp-session-id" not in request.headers:
        return
    if response.status_code == 404:
        exchange.session_forgotten = True
    elif response.status_code == 400:
        exchange.session_forgotten = bool(_NO_SESSION.search(await response.aread()))
