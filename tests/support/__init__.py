import asyncio
import os
import time

import pytest


def missing(what):
    """Skip on a user's machine, but never in CI."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


async def eventually(condition, seconds=20):
    return await asyncio.to_thread(wait_for, condition, seconds)
