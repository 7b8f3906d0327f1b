"""The ends of a period, as people type them."""

import re
from datetime import UTC, date, datetime, time, timedelta

# A + in a query string arrives as a space.
_OFFSET_WITHOUT_SIGN = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$")
_YEARS = range(1970, 3000)


def parse_moment(text: str, *, is_end: bool = False) -> datetime:
    """In UTC, unless it has an offset. A period that ends on a date includes that day."""
    text = _OFFSET_WITHOUT_SIGN.sub(r"\1+\2", text.strip())
    is_date = len(text) <= len("2030-01-31")
    try:
        moment = datetime.combine(date.fromisoformat(text), time()) if is_date else datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("must be a date or a time, such as 2030-01-31 or 2030-01-31T09:30") from None
    if moment.year not in _YEARS:
        raise ValueError(f"must be in a year from {_YEARS[0]} to {_YEARS[-1]}")
    if is_date and is_end:
        moment += timedelta(days=1)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def check_order(since: datetime | None, until: datetime | None) -> None:
    if since and until and until < since:
        raise ValueError("the period ends before it begins")
