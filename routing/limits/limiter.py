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
from routing.limits.redis_counts import AdmissionRequest, RedisCounts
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
        self._leased: set[AdmissionRequest] = set()

    @asynccontextmanager
    async def admit(self, access: Access, request_count: RequestCount | None = None) -> AsyncIterator[Quota]:
        """Holds one of the account's slots for the length of the block, and one of a matched person's own."""
        await self.spending.check(access.budgets)
        async with self._admit(access, request_count) as quota, AsyncExitStack() as held:
            if access.personal:
                try:
                    personal = await held.enter_async_context(self._admit(access.personal, None))
                except Limited:
                    await self.give_back(_counted_as(access), access.rate)
                    raise
                quota = min(quota, personal, key=lambda each: each.remaining)
            yield quota

    @asynccontextmanager
    async def _admit(self, access: Access, request_count: RequestCount | None) -> AsyncIterator[Quota]:
        claim = self._claim(access, request_count)
        try:
            verdict = await self._ask_cluster(claim)
            if not verdict:
                verdict = self._judge_alone(claim, request_count)
            if isinstance(verdict, str):
                raise _refusal(verdict, claim)
            if not verdict.granted:
                raise RateLimited(verdict)
            if request_count:
                request_count.requests += 1
            self._in_flight[claim.account] += 1
            try:
                yield verdict
            finally:
                self._in_flight[claim.account] -= 1
        finally:
            if claim in self._leased:
                self._leased.remove(claim)
                await asyncio.shield(self.shared.release(claim))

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
        """Once in each of the caller's windows, so that a caller over its limit cannot fill the disk."""
        unit = "minute" if access.rate.unit == "second" else access.rate.unit
        quota = await self.take(f"refusal:{_counted_as(access)}", Rate(1, unit))
        return quota.granted

    async def renew(self) -> None:
        await self.shared.renew(list(self._leased))

    def _claim(self, access: Access, request_count: RequestCount | None) -> AdmissionRequest:
        return AdmissionRequest(
            account=access.caller.account,
            counted_as=_counted_as(access),
            rate=access.rate,
            concurrency=access.concurrency,
            conversation=request_count.conversation if request_count else None,
            requests=request_count.requests if request_count else 0,
            max_requests=settings.HUB_CONVERSATION_LIMIT,
        )

    async def _ask_cluster(self, claim: AdmissionRequest) -> Quota | str | None:
        if not self._cluster.up:
            return None
        if claim.leases:
            self._leased.add(claim)
        verdict = await self.shared.admit(claim)
        if isinstance(verdict, Quota) and verdict.granted:
            self._windows.take(claim.counted_as, claim.rate, time.monotonic())
        return verdict

    def _judge_alone(self, claim: AdmissionRequest, request_count: RequestCount | None) -> Quota | str:
        if request_count and request_count.requests >= claim.max_requests:
            return "conversation"
        if claim.concurrency is not None and self._in_flight[claim.account] >= claim.concurrency:
            return "concurrency"
        return self._windows.take(claim.counted_as, claim.rate, time.monotonic())


def _counted_as(access: Access) -> str:
    return access.address or access.caller.id


def _refusal(limit: str, claim: AdmissionRequest) -> Limited:
    if limit == "conversation":
        return ConversationFull(claim.max_requests)
    return TooManyAtOnce(claim.concurrency or 0)
