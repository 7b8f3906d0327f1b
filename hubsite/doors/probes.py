"""`/healthz` and `/readyz`. They need no key, and never queue behind pages."""

from collections.abc import Awaitable, Callable

from hubsite.http.context import HttpContext
from routing.hub import Hub


async def alive(http: HttpContext, hub: Hub) -> None:
    await http.respond({"status": "ok"})


async def ready(http: HttpContext, hub: Hub) -> None:
    """A hub that has started has trained its classifier. One without Redis still serves, so it stays in rotation."""
    if hub.services.readiness.stopping:
        await http.respond({"status": "unavailable", "reason": "The hub is stopping."}, 503)
    elif not await hub.services.readiness.can_record():
        await http.respond({"status": "unavailable", "reason": "The database does not take writes."}, 503)
    elif hub.services.cluster.degraded:
        await http.respond({"status": "degraded", "reason": "Redis does not answer, so limits are per worker."})
    else:
        await http.respond({"status": "ok"})


PROBES: dict[str, Callable[[HttpContext, Hub], Awaitable[None]]] = {"/healthz": alive, "/readyz": ready}
