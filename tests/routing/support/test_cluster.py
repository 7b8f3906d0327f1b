"""A cancellation must land whichever step of a Redis command it meets, so each test tries every step in turn."""

import asyncio
from contextlib import closing

import pytest

from routing.support.cluster import Cluster
from tests.support.services import Redis

pytestmark = pytest.mark.own_database

STEPS = range(1, 60)


@pytest.fixture(autouse=True)
def redis(settings):
    with closing(Redis().start()) as redis:
        settings.REDIS_URL = redis.url
        yield


async def pass_steps(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def test_closing_never_hangs():
    for steps in STEPS:
        starting = asyncio.create_task((cluster := Cluster()).start(print))
        await pass_steps(steps)
        async with asyncio.timeout(5):
            await cluster.close()
        starting.cancel()
        assert not cluster.up


@pytest.mark.parametrize("command", [lambda each: each.run("return 1", []), lambda each: each.publish(b"[]")])
async def test_a_command_that_is_cancelled_does_not_carry_on(command):
    await (cluster := Cluster()).start(print)
    carried_on = []
    for steps in STEPS:
        await command(cluster)  # leaves a connection open, so that every try takes the same steps
        task = asyncio.create_task(command(cluster))
        await pass_steps(steps)
        if task.cancel() and await asyncio.wait([task]) and not task.cancelled():
            carried_on.append(steps)
    await cluster.close()
    assert carried_on == []
