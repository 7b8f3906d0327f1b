"""What each account has spent this month, in memory, so that a budget is checked with no query."""

import time
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from agents.support import database
from routing.access.budgets import Budget, today
from routing.limits.errors import OverBudget
from routing.limits.redis_counts import RedisCounts
from routing.models import Spend

# Earlier days change only when a request that ended before midnight is written after it.
WHOLE_MONTH_SECONDS = 60


class Spending:
    def __init__(self, shared: RedisCounts) -> None:
        self._shared = shared
        self._spent: dict[tuple[date, str], float] = {}
        self._whole_month_due = 0.0

    async def check(self, budgets: Sequence[Budget], uncharged: float = 0) -> None:
        """Raise `OverBudget` for the one that stays spent the longest. A request in flight adds its `uncharged`."""
        if not budgets:
            return
        day = today()
        known = {budget.account: self._spent.get((day, budget.account), 0) for budget in budgets}
        spent_today = await self._shared.spent(day, known) or known
        used_up = [
            budget
            for budget in budgets
            if budget.has_reached(1, self._before_today(budget, day) + spent_today[budget.account] + uncharged)
        ]
        if used_up:
            raise OverBudget(max(used_up, key=lambda budget: budget.resets(day)))

    async def charge(self, accounts: Iterable[str], cost: float) -> None:
        """Count a cost at once. The ledger stores it, so that it survives a restart."""
        if not cost:
            return
        day = today()
        accounts = list(accounts)
        await self._shared.charge(accounts, day, cost)
        for account in accounts:
            self._spent[day, account] = self._spent.get((day, account), 0) + cost

    async def refresh(self) -> None:
        day = today()
        since = day
        if time.monotonic() >= self._whole_month_due:
            since = day.replace(day=1)
            self._spent = {key: cost for key, cost in self._spent.items() if key[0] >= since}
        stored = Spend.objects.filter(day__gte=since).values_list("day", "account", "cost")
        rows: list[tuple[date, str, float]] = await database.run(list, stored)
        for spent_on, account, cost in rows:
            self._spent[spent_on, account] = max(cost, self._spent.get((spent_on, account), 0))
        if since == day.replace(day=1):
            self._whole_month_due = time.monotonic() + WHOLE_MONTH_SECONDS

    def _before_today(self, budget: Budget, day: date) -> float:
        first = budget.first_day(day)
        earlier_days = (first + timedelta(days=number) for number in range((day - first).days))
        return sum(self._spent.get((earlier, budget.account), 0) for earlier in earlier_days)
