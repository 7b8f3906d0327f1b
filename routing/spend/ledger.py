"""Writes down who spent what. It runs in the transaction that records the request."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from agents.base import Caller
from routing.access.callers import CallerId
from routing.access.rights import Access
from routing.alerts import budgets as budget_alerts
from routing.models import Charge, Spend
from routing.models.inserts import insert
from routing.models.locks import lock_until_commit
from routing.models.records import UsageRecord

MERGED_AFTER = timedelta(days=2)
ALL_VISITORS = "(visitors)"

_WHO_AND_WHAT = ("owner", "key", "user", "groups", "agent")
_AMOUNTS = (
    *("input_tokens", "output_tokens", "cost", "cached_tokens", "cache_saving"),
    *("unpriced_requests", "callers_unpriced_requests"),
)


@dataclass(frozen=True)
class Bill:
    """What one request used."""

    access: Access
    created: datetime
    by_agent: Mapping[str, UsageRecord]

    @property
    def cost(self) -> float:
        return sum(usage.cost for usage in self.by_agent.values())


def record(bills: Sequence[Bill], *, with_alerts: bool = True) -> None:
    """Rows that workers share are taken in order, so that two commits cannot deadlock."""
    costs: dict[tuple[str, date], float] = defaultdict(float)
    for bill in bills:
        for account in bill.access.accounts if bill.cost else ():
            costs[account, bill.created.date()] += bill.cost
    with transaction.atomic(savepoint=False):
        insert([charge for bill in bills for charge in _charges(bill)])
        for (account, day), cost in sorted(costs.items()):
            Spend.add(account, day, cost)
        if with_alerts:
            budget_alerts.review({budget for bill in bills for budget in bill.access.budgets})


def merge_an_hour() -> bool:
    """Keeps the ledger's size from following the traffic. Returns whether there was an hour to merge."""
    unmerged = Charge.objects.filter(merged=False).order_by("created")
    oldest = unmerged.filter(created__lt=timezone.now() - MERGED_AFTER).values_list("created", flat=True).first()
    if not oldest:
        return False
    start = oldest.replace(minute=0, second=0, microsecond=0)
    lines = unmerged.filter(created__gte=start, created__lt=start + timedelta(hours=1)).order_by()
    with transaction.atomic():
        lock_until_commit("ledger")
        totals = list(lines.values_list(*_WHO_AND_WHAT).annotate(*map(Sum, _AMOUNTS)))
        lines.delete()
        rows = [dict(zip((*_WHO_AND_WHAT, *_AMOUNTS), values, strict=True)) for values in totals]
        Charge.objects.bulk_create([Charge(created=start, merged=True, **row) for row in rows])
    return True


def forget_names(owners: Collection[str]) -> None:
    """Take these callers' names out of the ledger. The amounts stay, under the key and the groups."""
    with transaction.atomic():
        lock_until_commit("ledger")
        for owner in owners:
            caller = CallerId.parse(owner)
            key_alone = Caller("", kind="key", pk=caller.pk).id if caller and caller.kind == "key" else ""
            Charge.objects.filter(owner=owner).update(owner=key_alone, user="")


def _charges(bill: Bill) -> Iterator[Charge]:
    access = bill.access
    caller = access.caller
    teams = access.personal.teams if access.personal else access.teams
    is_counted = False
    for agent, usage in bill.by_agent.items():
        if usage.is_empty:
            continue
        yield Charge(
            created=bill.created,
            owner=caller.id,
            key=caller.name if caller.kind == "key" else "",
            user=_person(access),
            groups=sorted(team.name for team in teams),
            agent=agent,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cost=usage.cost,
            cached_tokens=usage.cached_tokens,
            cache_saving=usage.cache_saving,
            unpriced_requests=int(usage.unpriced),
            callers_unpriced_requests=int(usage.unpriced and not is_counted),
        )
        is_counted |= usage.unpriced


def _person(access: Access) -> str:
    """A matched end user goes by their name in the hub, so that they are one person on every door."""
    if access.personal:
        return access.personal.caller.name
    match access.caller.kind:
        case "login":
            return access.caller.name
        case "visitor":
            return ALL_VISITORS
    return access.caller.user
