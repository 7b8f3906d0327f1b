"""A remote agent whose turn lasts until the test ends it, so that the test can use the turn's token."""

import asyncio
import threading
from contextlib import contextmanager

from tests.support import wait_for
from tests.support.upstream import whole


def buyer(provider):
    headers = {"X-Hub-Token": "{turn_token}"}
    return {
        "name": "buyer",
        "kind": "http",
        "url": f"{provider.root}/buyer",
        "tools": ["pay", "find"],
        "headers": headers,
    }


@contextmanager
def held_turn(provider, send_message):
    """Have the message sent, and yield the token of its turn. In later turns the agent repeats what it is told."""
    released = threading.Event()

    async def hold(request):
        await asyncio.to_thread(released.wait, 120)
        return await whole({"response": "I have asked."})(request)

    async def repeat(request):
        return await whole({"response": f"I hear: {(await request.json())['message']}"})(request)

    provider.reset()
    provider.script("buyer", hold, repeat)
    try:
        send_message()
        wait_for(lambda: provider.calls("buyer"), 30)
        yield provider.calls("buyer")[0].headers["X-Hub-Token"]
    finally:
        released.set()
