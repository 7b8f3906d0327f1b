"""How much of each budget has been spent."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.contrib.auth.models import User

from routing.access.allowances import login_access, visitor_access
from routing.access.budgets import Budget, Team, today
from routing.access.keys import key_access
from routing.models import Allowance, Key, Spend

# People's own budgets are listed for this many of the day's biggest spenders.
MOST_PEOPLE = 100


@dataclass(frozen=True)
class BudgetUse:
    budget: Budget
    spent: float
    resets: datetime

    @property
    def share(self) -> float:
        return self.spent / self.budget.limit if self.budget.limit else 1

    @property
    def percent(self) -> int:
        """Rounded down, so that only a spent budget reads 100."""
        return int(round(100 * self.share, 6))

    @property
    def is_spent(self) -> bool:
        return self.budget.has_reached(1, self.spent)


def key_state(key: Key) -> str:
    """Return "active", or why the key is refused: "revoked", "expired" or "over budget"."""
    if key.state == "active" and any(use.is_spent for use in _uses(key_access(key).budgets)):
        return "over budget"
    return key.state


def all_in_use() -> list[BudgetUse]:
    """Return the budgets of keys, of groups and of the people who have spent today, the fullest first."""
    budgets = visitor_access("").budgets
    for key in Key.objects.all():
        if key.state == "active":
            budgets += key_access(key).budgets
    for pk, name, limit in Allowance.objects.values_list("group", "group__name", "team_monthly_cost"):
        if limit is not None:
            budgets.append(Budget(Team(pk, name).account, "group", name, "month", limit))
    for user in _todays_spenders():
        budgets += login_access(user).budgets
    return sorted(_uses(set(budgets)), key=lambda use: (-use.share, use.budget.name, use.budget.period))


def _todays_spenders() -> Iterable[User]:
    spending = Spend.objects.filter(day=today(), account__startswith="login:").order_by("-cost")
    accounts = spending.values_list("account", flat=True)[:MOST_PEOPLE]
    return User.objects.filter(pk__in=[account.removeprefix("login:") for account in accounts])


def _uses(budgets: Iterable[Budget]) -> list[BudgetUse]:
    day = today()
    return [BudgetUse(each, Spend.since(each.account, each.first_day(day)), each.resets(day)) for each in budgets]
