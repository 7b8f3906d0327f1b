"""Whether a request is let in: its budget, then a slot, then its rate. One that is turned away uses up nothing.

A worker always keeps its own counts. While Redis is up, the shared ones decide.
"""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from django.conf import settings

from routing.access.rights import Access
from routing.errors import Limited
from routing.limits.errors import ConversationFull, RateLimited, TooManyAtOnce
from routing.limits.rate_windows import RateWindows
from routing.limits.redis_counts import Lease, RedisCounts
from routing.limits.spending import Spending
from routing.support.cluster import Cluster
from routing.support.rate import Quota, Rate


@dataclass
class RequestCount:
    """A conversation's requests so far. Those in flight share one, so they count each other."""

    requests: int = 0
    # None for a new one, which no other request can know of.
    conversation: uuid.UUID | None = None
    # The exchange that a stateless request in flight is following.
    continued: int | None = None


class Limiter:
    def __init__(self, cluster: Cluster) -> None:
        self.shared = RedisCounts(cluster)
        self.spending = Spending(self.shared)
        self._cluster = cluster
        self._windows = RateWindows()
        self._in_flight: Counter[str] = Counter()
        self._leased: set[Lease] = set()

    @asynccontextmanager
    async def admit(self, access: Access) -> AsyncIterator[Quota]:
        """Holds one of the account's slots for the length of the block, and one of a matched person's own."""
        await self.spending.check(access.budgets)
        async with self._admit(access) as quota, AsyncExitStack() as held:
            if access.personal:
                try:
                    personal = await held.enter_async_context(self._admit(access.personal))
                except Limited:
                    await self.give_back(_counted_as(access), access.rate)
                    raise
                quota = min(quota, personal, key=lambda each: each.remaining)
            yield quota

    async def refund(self, access: Access) -> None:
        """Take a request off its rates again, because it was admitted and then turned away after all."""
        for each in filter(None, (access, access.personal)):
            await self.give_back(_counted_as(each), each.rate)

    async def check(self, access: Access) -> None:
        """Raises if this worker already knows that `admit` would. It counts nothing."""
        await self.spending.check(access.budgets)
        for each in filter(None, (access, access.personal)):
            self._check_slots(each)
            quota = self._windows.peek(_counted_as(each), each.rate, time.monotonic())
            if not quota.granted:
                raise RateLimited(quota)

    @asynccontextmanager
    async def join_conversation(self, count: RequestCount) -> AsyncIterator[None]:
        """Counts one more request of a conversation, which has that one in flight for the length of the block."""
        limit = settings.HUB_CONVERSATION_LIMIT
        async with AsyncExitStack() as held:
            has_room = None
            if count.conversation and self._cluster.up:
                lease = await held.enter_async_context(self._renewed(Lease.on_conversation(count.conversation)))
                has_room = await self.shared.join(lease, count.conversation, count.requests, limit)
            if has_room is None:
                has_room = count.requests < limit
            if not has_room:
                raise ConversationFull(limit)
            count.requests += 1
            yield

    async def take(self, key: str, rate: Rate) -> Quota:
        """Count one of anything against a rate."""
        shared = await self.shared.take(key, rate)
        if shared and not shared.granted:
            return shared
        own = self._windows.take(key, rate, time.monotonic())
        return shared or own

    async def give_back(self, key: str, rate: Rate) -> None:
        await self.shared.give_back(key, rate)
        self._windows.give_back(key, rate)

    async def should_log_refusal(self, access: Access) -> bool:
        """Return True once in each of the caller's windows, so that refusals cannot fill the disk."""
        unit = "minute" if access.rate.unit == "second" else access.rate.unit
        quota = await self.take(f"refusal:{_counted_as(access)}", Rate(1, unit))
        return quota.granted

    async def renew(self) -> None:
        await self.shared.renew(list(self._leased))

    @asynccontextmanager
    async def _admit(self, access: Access) -> AsyncIterator[Quota]:
        account, counted_as = access.caller.account, _counted_as(access)
        async with AsyncExitStack() as held:
            quota = None
            if self._cluster.up:
                slot = Lease.on_slot(account)
                if access.concurrency is not None:
                    await held.enter_async_context(self._renewed(slot))
                quota = await self.shared.admit(slot, access.concurrency, counted_as, access.rate)
            if not quota:
                self._check_slots(access)
                quota = self._windows.take(counted_as, access.rate, time.monotonic())
            elif quota.granted:
                self._windows.take(counted_as, access.rate, time.monotonic())
            if not quota.granted:
                raise RateLimited(quota)
            self._in_flight[account] += 1
            try:
                yield quota
            finally:
                self._in_flight[account] -= 1
                if not self._in_flight[account]:  # each unmatched end user is an account, so they have no bound
                    del self._in_flight[account]

    def _check_slots(self, access: Access) -> None:
        if access.concurrency is not None and self._in_flight[access.caller.account] >= access.concurrency:
            raise TooManyAtOnce(access.concurrency)

    @asynccontextmanager
    async def _renewed(self, lease: Lease) -> AsyncIterator[Lease]:
        self._leased.add(lease)
        try:
            yield lease
        finally:
            self._leased.remove(lease)
            await asyncio.shield(self.shared.release(lease))


def _counted_as(access: Access) -> str:
    return access.address or access.caller.id
