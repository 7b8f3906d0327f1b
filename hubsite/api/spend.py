from dataclasses import asdict
from typing import Any

from ninja import Query, Router, Schema

from hubsite.api.base import AdminKey, ApiRequest, Period, responses
from routing.spend import report

router = Router(tags=["spend"])


class SpendFilters(Period):
    by: report.Dimension = "agent"


class SpendItem(Schema):
    name: str
    cost_usd: float
    tokens: int
    unpriced_requests: int
    cached_tokens: int
    cache_saving_usd: float | None


class SpendItems(Schema):
    items: list[SpendItem]


@router.get("/spend", response=responses(SpendItems), auth=AdminKey())
def read_spend(request: ApiRequest, filters: Query[SpendFilters]) -> Any:
    """The dearest first. What had no key, person or group has an empty name."""
    amounts = report.breakdown(report.charges(filters.since, filters.until), filters.by)
    return {"items": [{"name": name, **asdict(amount)} for name, amount in amounts.items()]}
