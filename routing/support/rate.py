"""A rate such as 60/minute, and what is left of one. `routing.limits` does the counting."""

import re
from dataclasses import dataclass

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}


@dataclass(frozen=True)
class Rate:
    count: int
    unit: str

    @classmethod
    def parse(cls, text: str) -> "Rate":
        found = re.fullmatch(rf"([0-9]{{1,9}})\s*(?:/|per)\s*({'|'.join(_SECONDS)})s?", text.strip().lower())
        if not found or not int(found[1]):
            raise ValueError(f'"{text}" is not a rate: write a count per second, minute, hour or day, as in 60/minute')
        return cls(int(found[1]), found[2])

    @property
    def seconds(self) -> int:
        return _SECONDS[self.unit]

    def __str__(self) -> str:
        return f"{self.count}/{self.unit}"


@dataclass(frozen=True)
class Quota:
    rate: Rate
    granted: bool
    remaining: int
    # Whole seconds until there is room for one more request than now.
    reset: int
