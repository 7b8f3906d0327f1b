"""A limit on what a key, a person or a whole group may spend."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal


@dataclass(frozen=True)
class Budget:
    account: str
    # Whose it is.
    kind: Literal["key", "user", "group"]
    name: str
    period: Literal["day", "month"]
    limit: float
    # For a person's, the id of the caller that they are calling as.
    owner: str = ""

    def first_day(self, today: date) -> date:
        return today if self.period == "day" else today.replace(day=1)

    def resets(self, today: date) -> datetime:
        day = today + timedelta(days=1)
        if self.period == "month":
            day = (today.replace(day=1) + timedelta(days=31)).replace(day=1)
        return datetime.combine(day, time(), UTC)

    def has_reached(self, share: float, spent: float) -> bool:
        """Rounded, since a sum of floats may fall a hair short of what it adds up to."""
        return round(spent - share * self.limit, 9) >= 0


@dataclass(frozen=True)
class Team:
    """A group that a person's spending counts against."""

    pk: int
    name: str
    monthly_cost: float | None = None

    @property
    def account(self) -> str:
        return f"group:{self.pk}"


def today() -> date:
    return datetime.now(UTC).date()
