"""Sends each HTTP request to its door, to a route that needs no key, or else to Django."""

import re
from collections.abc import Awaitable, Callable, Sequence

from hubsite.boot.running import running_hub
from hubsite.doors import mcp_metadata
from hubsite.doors.monitoring import PROBES
from hubsite.doors.native import error_body
from hubsite.http import hosts
from hubsite.http.context import HttpContext, Receive, Scope, Send
from hubsite.http.django_slots import DjangoSlots
from hubsite.http.route import HttpRoute, serve
from routing.errors import Overloaded

# These need no key, and never queue.
OPEN_ROUTES = {**PROBES, mcp_metadata.PATH: mcp_metadata.describe}


class HttpRouter:
    def __init__(self, routes: Sequence[HttpRoute], django: Callable[..., Awaitable[None]]) -> None:
        self._routes = [(re.compile(f"{route.path}/?"), route) for route in routes]
        self._django = django
        self._django_slots = DjangoSlots()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route_match = self._find_route(scope)
        if route_match:
            route, path_arguments = route_match
            await serve(route, HttpContext(scope, receive, send), path_arguments)
        elif scope["path"] in OPEN_ROUTES:
            handler = OPEN_ROUTES[scope["path"]]
            http = HttpContext(scope, receive, send)
            host = http.headers.get("host", "")
            if hosts.is_allowed(host) or hosts.is_address(host):
                await handler(http, await running_hub())
            else:
                await http.respond_with(hosts.refusal(host).encode(errors="replace"), "text/plain; charset=utf-8", 400)
        else:
            await self._to_django(scope, receive, send)

    def _find_route(self, scope: Scope) -> tuple[HttpRoute, dict[str, str]] | None:
        """The route for this path and method. Failing that, the first for this path, which will refuse the method."""
        first_for_path = None
        for pattern, route in self._routes:
            match = pattern.fullmatch(scope["path"])
            if not match:
                continue
            if route.method == scope["method"]:
                return route, match.groupdict()
            if first_for_path is None:
                first_for_path = (route, match.groupdict())
        return first_for_path

    async def _to_django(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with self._django_slots.hold():
                await self._django(scope, receive, send)
        except Overloaded as error:
            http = HttpContext(scope, receive, send)
            http.response_headers["Retry-After"] = str(error.retry_after)
            await http.respond(error_body(error), 503)
