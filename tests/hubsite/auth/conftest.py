import asyncio
import threading

import pytest

from hubsite.auth import oidc_client, throttle
from routing.hub import Hub
from routing.runtime.services import Services


@pytest.fixture
def hub_for_views(transactional_db, monkeypatch):
    """Django's client gives each request a new event loop. Like a server, this keeps one hub on one loop."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    hubs = []

    async def with_hub(work):
        if not hubs:
            hubs.append(Hub(Services()))
            await hubs[0].start(as_server=True)
        return await work(hubs[0])

    def on_hub(work):
        return asyncio.run_coroutine_threadsafe(with_hub(work), loop).result(30)

    for module in (oidc_client, throttle):
        monkeypatch.setattr(module, "on_hub", on_hub)
    yield
    if hubs:
        on_hub(Hub.close)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
