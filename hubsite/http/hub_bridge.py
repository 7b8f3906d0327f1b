"""How a Django view, on its own thread, reaches the running hub."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from asgiref.sync import async_to_sync
from django.db import connection

from agents.support import database
from hubsite.boot.running import running_hub
from hubsite.http.django_slots import give_up_slot
from routing.hub import Hub

T = TypeVar("T")


def on_hub(work: Callable[[Hub], Awaitable[T]]) -> T:
    """From a view's thread, run `work` on the server's event loop."""

    async def run() -> T:
        return await work(await running_hub())

    return async_to_sync(run)()


def wait_on_hub(work: Callable[[Hub], Awaitable[T]]) -> T:
    """Run slow `work`, such as a tool, on the server's event loop. The view gives up its slot and connection."""

    async def without_slot(hub: Hub) -> T:
        give_up_slot()
        return await work(hub)

    connection.close()
    return on_hub(without_slot)


def refreshed_hub() -> Hub:
    """The running hub, with every change that has been committed so far."""

    async def refreshed(hub: Hub) -> Hub:
        async with database.time_limit():
            await hub.services.config.refresh()
            await hub.services.breakers.refresh()
            await hub.services.call_health.refresh()
        return hub

    return on_hub(refreshed)
