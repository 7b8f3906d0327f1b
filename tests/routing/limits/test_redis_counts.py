import asyncio
import time
from contextlib import AsyncExitStack, closing

import pytest

from routing.limits import redis_counts
from routing.limits.errors import TooManyAtOnce
from routing.limits.limiter import Limiter
from routing.support.cluster import Cluster
from routing.support.rate import Rate
from tests.support.hubs import access
from tests.support.services import Redis

pytestmark = pytest.mark.own_database

LEASE_SECONDS = 1.5


async def is_admitted(limiter, caller):
    try:
        async with limiter.admit(caller) as quota:
            return quota.granted
    except TooManyAtOnce:
        return False


async def test_a_slot_lasts_while_its_worker_renews_it_and_no_longer(settings, monkeypatch):
    monkeypatch.setattr(redis_counts, "LEASE_SECONDS", LEASE_SECONDS)
    one_at_once = access(concurrency=1)
    async with AsyncExitStack() as stack:
        settings.REDIS_URL = stack.enter_context(closing(Redis().start())).url
        await (cluster := Cluster()).start(print)
        stack.push_async_callback(cluster.close)
        holder, other = Limiter(cluster), Limiter(cluster)

        await stack.enter_async_context(holder.admit(one_at_once))
        taken = time.monotonic()
        while time.monotonic() < taken + LEASE_SECONDS + 0.5:
            await holder.renew()
            assert not await is_admitted(other, one_at_once)
            await asyncio.sleep(0.02)

        asked = died = time.monotonic()
        while not await is_admitted(other, one_at_once):
            assert asked < died + LEASE_SECONDS + 0.1
            await asyncio.sleep(0.02)
            asked = time.monotonic()


async def test_what_was_counted_in_redis_still_counts_when_redis_has_gone(settings):
    once = Rate.parse("1/minute")
    with closing(Redis().start()) as redis:
        settings.REDIS_URL = redis.url
        await (cluster := Cluster()).start(print)
        limiter = Limiter(cluster)
        assert (await limiter.take("sign-in", once)).granted
    assert not (await limiter.take("sign-in", once)).granted
    await cluster.close()
