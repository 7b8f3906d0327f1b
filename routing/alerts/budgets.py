"""Says once in each period that a budget is nearly spent, and once that it is."""

from collections.abc import Collection
from datetime import date
from urllib.parse import urlencode

from routing.access.budgets import Budget, today
from routing.alerts import outbox
from routing.models import Alert, Spend, Webhook
from routing.models.alerts import AlertType

_SHARES = {AlertType.BUDGET_WARNING: 0.8, AlertType.BUDGET_SPENT: 1.0}


def review(budgets: Collection[Budget]) -> None:
    """Add the alerts that these budgets are due. They are taken in order, so that two commits cannot deadlock."""
    if not budgets or not Webhook.objects.exists():
        return
    day = today()
    for budget in sorted(budgets, key=lambda each: (each.account, each.period, each.limit)):
        spent = Spend.since(budget.account, budget.first_day(day))
        for event, share in _SHARES.items():
            if budget.has_reached(share, spent):
                outbox.add(_alert(event, budget, spent, day))


def _alert(event: AlertType, budget: Budget, spent: float, day: date) -> Alert:
    subject = f"budget {budget.account} {budget.period}"
    first_day = budget.first_day(day)
    return Alert(
        type=event,
        subject=subject,
        once=f"{event} {subject} {first_day} {budget.limit}",
        owner=budget.owner,
        data={
            "kind": budget.kind,
            "name": budget.name,
            "period": budget.period,
            "budget_usd": budget.limit,
            "spent_usd": round(spent, 6),
            "resets": budget.resets(day).isoformat(),
        },
        path="/spend/?" + urlencode({"by": budget.kind, "since": first_day}) + "#budgets",
    )
