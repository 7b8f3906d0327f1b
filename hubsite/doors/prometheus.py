import asyncio
from contextlib import suppress

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from agents.support import database
from hubsite.doors.native import error_body
from hubsite.http.context import HttpContext
from hubsite.http.route import HttpRoute
from routing.access.rights import Access
from routing.hub import Hub
from routing.stats import metrics


async def scrape(http: HttpContext, hub: Hub, access: Access) -> None:
    access.require_admin()
    for name in hub.snapshot.agents:
        metrics.breaker(name, hub.services.breakers.state(name))
    with suppress(*database.OUTAGE):  # the other metrics matter most while the database is away
        await database.run_with_timeout(metrics.read_stored_state, hub.snapshot.agents.values())
    await http.respond_with(await asyncio.to_thread(generate_latest), CONTENT_TYPE_LATEST)


ROUTES = [HttpRoute("GET", "/metrics", scrape, error_body, any_address=True)]
