import asyncio

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from hubsite.doors.call import Call
from hubsite.doors.http import Door
from hubsite.doors.native import error_body
from routing.access import Access
from routing.figures import metrics
from routing.hub import Hub


async def scrape(call: Call, hub: Hub, access: Access) -> None:
    access.require_admin()
    for name in hub.snapshot.agents:
        metrics.breaker(name, hub.breakers.state(name))
    await call.respond_with(await asyncio.to_thread(generate_latest), CONTENT_TYPE_LATEST)


DOORS = [Door("GET", "/metrics", scrape, error_body, any_address=True)]
