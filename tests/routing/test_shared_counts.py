import asyncio
from contextlib import AsyncExitStack, closing

import pytest

from routing import shared_counts
from routing.cluster import Cluster
from routing.errors import TooManyAtOnce
from routing.limits import Limits
from tests.support.hubs import access
from tests.support.services import Redis

pytestmark = pytest.mark.own_database


async def test_a_slot_lasts_while_its_worker_renews_it_and_no_longer(settings, monkeypatch):
    for name in ("_ADMIT", "_RENEW"):
        lease = f"lease = {shared_counts.LEASE_SECONDS * 1000}"
        monkeypatch.setattr(shared_counts, name, getattr(shared_counts, name).replace(lease, "lease = 1500"))
    one_at_once = access(concurrency=1)
    async with AsyncExitStack() as stack:
        settings.REDIS_URL = stack.enter_context(closing(Redis().start())).url
        await (cluster := Cluster()).start(print)
        stack.push_async_callback(cluster.close)
        holder, other = Limits(cluster), Limits(cluster)

        await stack.enter_async_context(holder.admit(one_at_once))
        for _ in range(10):
            await asyncio.sleep(0.2)
            await holder.renew()
        with pytest.raises(TooManyAtOnce):
            await stack.enter_async_context(other.admit(one_at_once))
        await asyncio.sleep(1.6)  # its worker has died
        assert (await stack.enter_async_context(other.admit(one_at_once))).granted
