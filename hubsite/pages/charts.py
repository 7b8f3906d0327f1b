"""Bar charts for pages that the server draws. The dashboard's script draws the same ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

MIN_HEIGHT = 3


@dataclass(frozen=True)
class Bar:
    at: int
    # In per cent.
    height: float
    style: str
    title: str

    @property
    def top(self) -> float:
        return 100 - self.height


@dataclass(frozen=True)
class Mark:
    """Something that happened at `at`, counted in bars."""

    at: float
    title: str


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    # From back to front, by CSS class.
    layers: Mapping[str, Sequence[float | None]]
    # For each step: when it begins, and its figures in words.
    times: Sequence[str]
    figures: Sequence[str]
    marks: Sequence[Mark] = ()

    def bars(self) -> list[Bar]:
        most = max((value or 0 for values in self.layers.values() for value in values), default=0)
        return [
            Bar(at, max(100 * value / most, MIN_HEIGHT), style, f"{self.times[at]}: {self.figures[at]}")
            for style, values in self.layers.items()
            for at, value in enumerate(values)
            if value
        ]
