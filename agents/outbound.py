"""The one way out to other HTTP services: no redirects, no cookies, bounded reads."""

import asyncio
import math
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from opentelemetry import propagate, trace

from agents.errors import AgentError, Fault

CONNECT_SECONDS = 10
MAX_BYTES = 4 * 2**20  # of one body, or of one event in a stream

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}


def check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", url):
        raise ValueError("must be an http:// or https:// address, such as http://127.0.0.1:11434/v1")
    if parts.username or parts.password:
        raise ValueError("must not contain a user name or password; name a secret in a key or header instead")
    _ = parts.port  # raises unless it is a number in range
    return url


def _session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        _sessions[loop] = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Silence and total time are the dispatcher's to limit, alike for every kind of agent.
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
        )
    return _sessions[loop]


async def close() -> None:
    if session := _sessions.pop(asyncio.get_running_loop(), None):
        await session.close()


@asynccontextmanager
async def post(
    url: str, body: Any, headers: Mapping[str, str], parent: trace.Span
) -> AsyncIterator[aiohttp.ClientResponse]:
    """POST JSON as a child of `parent`. Leaving the block early hangs up, which cancels the upstream's work."""
    sent = dict(headers)
    propagate.inject(sent, trace.set_span_in_context(parent))
    try:
        async with _session().post(url, json=body, headers=sent, allow_redirects=False) as response:
            yield response
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise AgentError(Fault.UNREACHABLE, str(error)) from error
    except aiohttp.ClientError as error:
        raise AgentError(Fault.CONNECTION, f"{type(error).__name__}: {error}") from error


async def read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_BYTES:
            raise AgentError(Fault.BAD_REPLY, f"the reply is larger than {MAX_BYTES:,} bytes")
    return bytes(body)


async def events(response: aiohttp.ClientResponse) -> AsyncGenerator[tuple[str, bytes]]:
    """The name and data of each server-sent event."""
    rest = b""
    async for chunk in response.content.iter_any():
        *blocks, rest = _EVENT_END.split(rest + chunk)
        if len(rest) > MAX_BYTES:
            raise AgentError(Fault.BAD_REPLY, f"an event is larger than {MAX_BYTES:,} bytes")
        for block in blocks:
            if event := _parse_event(block):
                yield event
    if event := _parse_event(rest):
        yield event


def _parse_event(block: bytes) -> tuple[str, bytes] | None:
    name, data = "message", []
    for line in block.splitlines():
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip().decode(errors="replace")
    return (name, b"\n".join(data)) if data else None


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
    return max(seconds, 0) if math.isfinite(seconds) else 0
