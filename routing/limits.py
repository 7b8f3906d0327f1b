"""Whether a request is let in: its budget, then a slot, then its rate. One that is turned away uses up nothing."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime

from django.conf import settings

from agents import database
from routing.access import Access
from routing.errors import ConversationFull, OverBudget, RateLimited, TooManyAtOnce
from routing.memory import Tally
from routing.models import Spend
from routing.rates import Quota, Rate, Windows

_DAY = 86400


class Limits:
    def __init__(self) -> None:
        self._requests = Windows()
        self._refusals = Windows()
        self._in_flight: Counter[str] = Counter()
        self._spent: dict[tuple[date, str], float] = {}

    @contextmanager
    def admit(self, access: Access, tally: Tally | None = None) -> Iterator[Quota]:
        """Holds one of the account's slots for the length of the block."""
        account = access.caller.account
        if access.daily_cost is not None and self._spent.get((today(), account), 0) >= access.daily_cost:
            raise OverBudget(access.daily_cost, retry_after=_DAY - int(time.time()) % _DAY)
        if tally and tally.requests >= settings.HUB_CONVERSATION_LIMIT:
            raise ConversationFull(settings.HUB_CONVERSATION_LIMIT)
        if access.concurrency is not None and self._in_flight[account] >= access.concurrency:
            raise TooManyAtOnce(access.concurrency)
        quota = self._requests.take(_counted_as(access), access.rate, time.monotonic())
        if not quota.granted:
            raise RateLimited(quota)
        if tally:
            tally.requests += 1
        self._in_flight[account] += 1
        try:
            yield quota
        finally:
            self._in_flight[account] -= 1

    def charge(self, account: str, cost: float) -> None:
        """Count a cost at once. Storing it, for other processes and for a restart, is the journal's job."""
        if cost:
            self._spent[today(), account] = self._spent.get((today(), account), 0) + cost

    async def refresh(self) -> None:
        day = today()
        stored = await database.run(lambda: list(Spend.objects.filter(day=day).values_list("account", "cost")))
        self._spent = {key: cost for key, cost in self._spent.items() if key[0] >= day}
        for account, cost in stored:
            self._spent[day, account] = max(cost, self._spent.get((day, account), 0))

    def should_log_refusal(self, access: Access) -> bool:
        """Once in each of the caller's windows, so that a caller over its limit cannot fill the disk."""
        once = Rate(1, "minute" if access.rate.unit == "second" else access.rate.unit)
        return self._refusals.take(_counted_as(access), once, time.monotonic()).granted


def today() -> date:
    return datetime.now(UTC).date()


def _counted_as(access: Access) -> str:
    return access.address or access.caller.id
