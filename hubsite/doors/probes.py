"""`/healthz` and `/readyz`. They need no key, and never queue behind pages."""

from collections.abc import Awaitable, Callable

from hubsite.http.context import Call
from routing.hub import Hub


async def alive(call: Call, hub: Hub) -> None:
    await call.respond({"status": "ok"})


async def ready(call: Call, hub: Hub) -> None:
    """A hub that has started has trained its classifier. One without Redis still serves, so it stays in rotation."""
    if hub.stopping:
        await call.respond({"status": "unavailable", "reason": "The hub is stopping."}, 503)
    elif not await hub.can_record():
        await call.respond({"status": "unavailable", "reason": "The database does not take writes."}, 503)
    elif hub.cluster.degraded:
        await call.respond({"status": "degraded", "reason": "Redis does not answer, so limits are per worker."})
    else:
        await call.respond({"status": "ok"})


PROBES: dict[str, Callable[[Call, Hub], Awaitable[None]]] = {"/healthz": alive, "/readyz": ready}
