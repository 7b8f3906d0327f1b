"""What a monitor asks for. `/healthz` and `/readyz` need no key and never queue; `/metrics` needs an admin key."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from agents.support import database
from hubsite.doors.native import error_body
from hubsite.http.context import HttpContext
from hubsite.http.route import HttpRoute
from routing.access.rights import Access
from routing.hub import Hub
from routing.stats import metrics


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


async def scrape(http: HttpContext, hub: Hub, access: Access) -> None:
    access.require_admin()
    for name in hub.snapshot.agents:
        metrics.breaker(name, hub.services.breakers.state(name))
    with suppress(*database.OUTAGE):  # the other metrics matter most while the database is away
        await database.run_with_timeout(metrics.read_stored_state, hub.snapshot.agents.values())
    await http.respond_with(await asyncio.to_thread(generate_latest), CONTENT_TYPE_LATEST)


PROBES: dict[str, Callable[[HttpContext, Hub], Awaitable[None]]] = {"/healthz": alive, "/readyz": ready}
ROUTES = [HttpRoute("GET", "/metrics", scrape, error_body, any_address=True)]
