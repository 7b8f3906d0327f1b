"""Calls other HTTP services, with no redirects, no cookies and bounded reads. MCP and OIDC use other clients."""

import asyncio
import errno
import json
import math
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from agents.errors import AgentError, Fault
from agents.files import MAX_FILE_BYTES, File, decoded
from agents.net.sessions import HttpSessions
from agents.support import resources, secrets

QUOTE_FROM = 20_000
MAX_BYTES = 4 * 2**20  # of one body, or of one event in a stream
MAX_BYTES_WITH_FILES = MAX_BYTES + MAX_FILE_BYTES * 4 // 3

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_LONGEST_END = 4
# Only the trace goes out, and not the baggage that a caller may have sent.
_TRACE_CONTEXT = TraceContextTextMapPropagator()
_BY_STATUS = {
    400: Fault.REJECTED,
    401: Fault.CREDENTIALS,
    402: Fault.NO_CREDIT,
    403: Fault.CREDENTIALS,
    404: Fault.NOT_FOUND,
    408: Fault.TIMEOUT,
    413: Fault.TOO_LONG,
    422: Fault.REJECTED,
    429: Fault.RATE_LIMIT,
    504: Fault.TIMEOUT,
}


@asynccontextmanager
async def request(
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: Any = None,
    parent: trace.Span | None = None,
    *,
    repeatable: bool = False,
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Sends a request, traced under `parent` or else the current span. A `body` that is not bytes goes as JSON.

    Leaving the block early closes the connection, which cancels the upstream's work.
    """
    sent = dict(headers)
    trace_context = trace.set_span_in_context(parent) if parent else None
    _TRACE_CONTEXT.inject(sent, trace_context)
    try:
        async with (
            resources.borrow(HttpSessions) as sessions,
            await sessions.send(method, url, sent, body, repeatable=repeatable) as response,
        ):
            yield response
    except aiohttp.ClientConnectorError as error:
        if error.errno == errno.ECONNREFUSED:
            cause = "nothing is listening there"
        else:
            cause = error.strerror or str(error.__cause__)
        raise AgentError(Fault.UNREACHABLE, f"cannot connect to {error.host}:{error.port}: {cause}") from error
    except aiohttp.ConnectionTimeoutError as error:
        raise AgentError(Fault.UNREACHABLE, str(error)) from error
    except aiohttp.ClientError as error:
        raise AgentError(Fault.CONNECTION, f"{type(error).__name__}: {error}") from error


def quoted(data: bytes) -> str:
    """An excerpt of a body, for the log. Secrets are redacted before it is shortened, which could cut one in half."""
    return secrets.loggable(data[:QUOTE_FROM].decode(errors="replace"))


def fault_of(status: int) -> Fault:
    return _BY_STATUS.get(status, Fault.UPSTREAM)


async def require_ok(response: aiohttp.ClientResponse) -> None:
    if not 200 <= response.status < 300:
        message = _error_message(await response.content.read(QUOTE_FROM))
        raise AgentError(
            fault_of(response.status), f"HTTP {response.status}: {message}", retry_after=retry_after(response)
        )


def _error_message(body: bytes) -> str:
    """The message in an error of one of the usual shapes, and otherwise the body."""
    with suppress(ValueError, RecursionError):
        match json.loads(body):
            case {"error": {"message": str(text)}} | {"message": str(text)} | {"error": str(text)} if text:
                return secrets.loggable(text)
            case {"detail": str(text)} if text:
                return secrets.loggable(text)
            case {"detail": list(problems)} if problems:
                return secrets.loggable(describe_validation(problems))
    return quoted(body)


def describe_validation(problems: list[Any]) -> str:
    """The entries of a 422, without their `input`, which repeats the request."""
    described = []
    for problem in problems[:10]:
        if isinstance(problem, dict) and isinstance(problem.get("loc"), list):
            problem = f"{'.'.join(map(str, problem['loc']))}: {problem.get('msg')}"
        described.append(str(problem))
    return "; ".join(described)


async def reach(url: str, headers: Mapping[str, str]) -> None:
    """Raises unless a server is there and takes the credentials. It need not have anything at `url`."""
    async with request("GET", url, headers) as response:
        if response.status == 401 or (response.status >= 500 and response.status != 501):
            await require_ok(response)


def parse_json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise AgentError(Fault.BAD_REPLY, f"expected JSON, got {quoted(data)}") from None


async def read(response: aiohttp.ClientResponse, limit: int = MAX_BYTES) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            raise AgentError(Fault.OVERSIZED, f"the reply is larger than {limit:,} bytes")
    return bytes(body)


async def decode_file(name: str, media_type: str, text: str) -> File:
    """A file that an upstream has sent, in base64 or as a `data:` URL."""
    try:
        return await asyncio.to_thread(decoded, name, media_type, text)
    except ValueError:
        raise AgentError(Fault.BAD_REPLY, "a file in the reply is not valid base64") from None


async def events(response: aiohttp.ClientResponse, limit: int = MAX_BYTES) -> AsyncGenerator[tuple[str, bytes]]:
    """The name and data of each server-sent event."""
    # What is known to hold no end of an event is set aside, so that a long event is not searched again and again.
    begun = bytearray()
    rest = b""
    async for chunk in response.content.iter_any():
        rest += chunk
        if b"\r" in rest:
            *blocks, rest = _EVENT_END.split(rest)
        else:  # the usual case, and faster than the regular expression
            *blocks, rest = rest.split(b"\n\n")
        if blocks and begun:
            blocks[0] = bytes(begun) + blocks[0]
            begun.clear()
        begun += rest[:-_LONGEST_END]
        rest = rest[-_LONGEST_END:]
        if len(begun) > limit:
            raise AgentError(Fault.OVERSIZED, f"an event is larger than {limit:,} bytes")
        for block in blocks:
            event = _parse_event(block)
            if event:
                yield event
    event = _parse_event(bytes(begun) + rest)
    if event:
        yield event


async def events_in(body: bytes) -> AsyncGenerator[tuple[str, bytes]]:
    """Yield the name and data of each server-sent event in a body that has been read whole."""
    for block in _EVENT_END.split(body):
        event = _parse_event(block)
        if event:
            yield event


def _parse_event(block: bytes) -> tuple[str, bytes] | None:
    if block.startswith(b"data: ") and len(block.splitlines()) == 1:  # fast path: nearly all events are like this
        return "message", block[6:]
    name = "message"
    data = []
    for line in block.splitlines():
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip().decode(errors="replace")
    if not data:
        return None
    return name, b"\n".join(data)


def retry_after(response: aiohttp.ClientResponse) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date. 0 without one."""
    value = response.headers.get("Retry-After", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return 0
    if not math.isfinite(seconds):
        return 0
    return max(seconds, 0)
