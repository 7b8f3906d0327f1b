"""What all doors share: the Host and key checks, errors, and noticing that the client has gone."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from opentelemetry import context, propagate

from agents.support import database
from hubsite.auth import sessions
from hubsite.boot.running import running_hub
from hubsite.http import hosts
from hubsite.http.context import HttpContext
from hubsite.http.plain_reply import CutOff
from routing import errors
from routing.access.rights import Access
from routing.hub import Hub
from routing.journal.idempotency import KeyReused, NoStoredReply
from routing.limits.errors import RateLimited

# A longer body is not even parsed for a caller who is over a limit.
CHECKED_FIRST_BYTES = 2**18

logger = logging.getLogger(__name__)


class WrongMethod(errors.Rejected):
    code = "method_not_allowed"


class Internal(errors.Rejected):
    code = "internal_error"


_STATUSES = {
    errors.Invalid: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    WrongMethod: 405,
    errors.TooLarge: 413,
    KeyReused: 422,
    errors.Limited: 429,
    CutOff: 502,
    errors.Unavailable: 503,
}


def status_of(error: errors.Rejected) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


@dataclass(frozen=True)
class HttpRoute:
    method: str
    # A regular expression. Its named groups are passed to the handler.
    path: str
    handler: Callable[..., Coroutine[Any, Any, None]]
    # An error's body, in the protocol's own shape.
    error: Callable[[errors.Rejected], Any]
    # The name of the event that carries it, once a stream has begun.
    error_event: str = "error"
    # Whether it also answers at the worker's IP address.
    any_address: bool = False
    # Whether its body may have files in it, and so be larger.
    takes_files: bool = False
    # Whether a browser's session will do in place of a key. Only for a route that changes nothing.
    takes_session: bool = False
    # Whether it refuses a request that a browser makes for another site's page.
    checks_origin: bool = False
    # Whether the token of a remote agent's turn will do in place of a key. Only for a route that calls tools.
    takes_turn_token: bool = False
    # It returns the WWW-Authenticate of a 401.
    challenge: Callable[[HttpContext], str] = lambda http: "Bearer"


async def serve(route: HttpRoute, http: HttpContext, arguments: dict[str, str]) -> None:
    parent = context.attach(propagate.extract(http.headers))
    try:
        async with _errors_answered(route, http):
            hub = await running_hub()
            access = await _check(route, http, hub)
            await http.read(with_files=route.takes_files)
            if http.size > CHECKED_FIRST_BYTES:
                await _check_limits(http, hub, access)
            await _while_connected(http, hub, _handle(route, http, hub, access, arguments))
    finally:
        context.detach(parent)


async def _handle(route: HttpRoute, http: HttpContext, hub: Hub, access: Access, arguments: dict[str, str]) -> None:
    async with _errors_answered(route, http):
        await route.handler(http, hub, access, **arguments)


@asynccontextmanager
async def _errors_answered(route: HttpRoute, http: HttpContext) -> AsyncIterator[None]:
    try:
        yield
    except Exception as error:
        await _fail(route, http, as_rejection(error, http.scope["path"]))


def as_rejection(error: Exception, work: str) -> errors.Rejected:
    """What to tell the caller. An error that nobody expected is logged."""
    if isinstance(error, errors.Rejected):
        return error
    if isinstance(error, database.OUTAGE):
        return errors.DatabaseDown()
    logger.error("%s failed", work, exc_info=error)
    return Internal("Something went wrong inside the hub. Its log has the details.")


async def _check(route: HttpRoute, http: HttpContext, hub: Hub) -> Access:
    host = http.headers.get("host", "")
    if not (hosts.is_allowed(host) or (route.any_address and hosts.is_address(host))):
        raise errors.Invalid(hosts.refusal(host))
    origin = http.headers.get("origin", "")
    if route.checks_origin and origin and not hosts.is_own_origin(origin, host):
        raise errors.Forbidden(
            "This route takes no request from another site's page. Send no Origin header, or the hub's own address."
        )
    if http.scope["method"] != route.method:
        http.response_headers["Allow"] = route.method
        raise WrongMethod(f"This route takes {route.method}.")
    if route.takes_session and "authorization" not in http.headers:
        access = await database.run_with_timeout(sessions.access_of, http.headers)
        if access:
            return access
    return await identify(hub, http.headers, takes_turn_token=route.takes_turn_token)


async def _check_limits(http: HttpContext, hub: Hub, access: Access) -> None:
    """Refuse a caller who is over a limit, unless this may be a repeat or its body may yet name the end user."""
    if access.turn:  # its request has been admitted
        return
    if "idempotency-key" not in http.headers and (access.caller.user or not access.delegate):
        await hub.check_limits(access)


async def identify(hub: Hub, headers: Mapping[str, str], *, takes_turn_token: bool = False) -> Access:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise errors.Unauthenticated(
            "Send an API key as `Authorization: Bearer KEY`. `agenthub keys create` makes one."
        )
    access = await hub.authenticate(secret.strip(), takes_turn_token=takes_turn_token)
    # Open WebUI sends its header to every provider, so only a key that may name users is held to it.
    forwarded = headers.get("x-openwebui-user-email") if access.delegate else None
    return await hub.match_user(access.on_behalf_of(headers.get("x-hub-user") or forwarded))


async def _while_connected(http: HttpContext, hub: Hub, work: Coroutine[Any, Any, None]) -> None:
    """An ASGI handler learns of a disconnect only by listening for it.

    A request with an Idempotency-Key goes on without its client, whose retry then gets the reply.
    """
    working = hub.services.background.start(work)
    listening = asyncio.create_task(http.disconnected())
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
    finally:
        listening.cancel()
        if not http.recorder and working.cancel():
            await asyncio.wait([working])


async def _fail(route: HttpRoute, http: HttpContext, error: errors.Rejected) -> None:
    if http.finished:
        return
    if http.started:
        http.event(route.error(error), route.error_event)
        await http.flush(last=True)
        return
    if http.may_have_acted or isinstance(error, CutOff | NoStoredReply):
        http.response_headers["X-Should-Retry"] = "false"  # OpenAI's clients retry a 409 or 5xx by themselves
    elif error.retry_after:
        http.response_headers["Retry-After"] = str(error.retry_after)
    if isinstance(error, RateLimited):
        http.report(error.quota)
    if isinstance(error, errors.Unauthenticated):
        http.response_headers["WWW-Authenticate"] = route.challenge(http)
    await http.respond(route.error(error), status_of(error))
