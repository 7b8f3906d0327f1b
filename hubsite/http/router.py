"""Sends each HTTP request to its door, to a probe, or else to Django."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence

from hubsite.boot.running import running_hub
from hubsite.doors.native import error_body
from hubsite.doors.probes import PROBES
from hubsite.http import hosts
from hubsite.http.context import HttpContext, Receive, Scope, Send
from hubsite.http.door import Door, serve
from routing.errors import Overloaded

# Django gives each request a thread and a database connection, so only this many are in it at once.
DJANGO_AT_ONCE = 24
DJANGO_QUEUE_SECONDS = 5


class HttpRouter:
    def __init__(self, doors: Sequence[Door], django: Callable[..., Awaitable[None]]) -> None:
        self._doors = [(re.compile(f"{door.path}/?"), door) for door in doors]
        self._django = django
        self._room = asyncio.Semaphore(DJANGO_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        matches = [(door, found) for pattern, door in self._doors if (found := pattern.fullmatch(scope["path"]))]
        if matches:
            door, found = max(matches, key=lambda match: match[0].method == scope["method"])
            await serve(door, HttpContext(scope, receive, send), found.groupdict())
        elif probe := PROBES.get(scope["path"]):
            http = HttpContext(scope, receive, send)
            if hosts.is_allowed(host := http.headers.get("host", "")) or hosts.is_address(host):
                await probe(http, await running_hub())
            else:
                await http.respond_with(hosts.refusal(host).encode(errors="replace"), "text/plain; charset=utf-8", 400)
        else:
            await self._to_django(scope, receive, send)

    async def _to_django(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with asyncio.timeout(DJANGO_QUEUE_SECONDS):
                await self._room.acquire()
        except TimeoutError:
            http, error = HttpContext(scope, receive, send), Overloaded()
            http.response_headers["Retry-After"] = str(error.retry_after)
            return await http.respond(error_body(error), 503)
        try:
            return await self._django(scope, receive, send)
        finally:
            self._room.release()
