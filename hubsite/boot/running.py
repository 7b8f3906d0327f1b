"""The hub of this server process."""

import asyncio
import contextvars

from routing.hub import Hub

_starting: asyncio.Task[Hub] | None = None


async def running_hub() -> Hub:
    """Started on first use, since Daphne has no start-up event. A start that failed is tried again."""
    global _starting
    loop = asyncio.get_running_loop()
    if _starting is None or _starting.get_loop() is not loop or _has_failed(_starting):
        _starting = loop.create_task(_start(), context=contextvars.Context())
    if _starting.done():
        return _starting.result()
    return await asyncio.shield(_starting)


def _has_failed(task: asyncio.Task[Hub]) -> bool:
    return task.done() and task.exception() is not None


async def _start() -> Hub:
    hub = Hub()
    await hub.start(as_server=True)
    return hub
