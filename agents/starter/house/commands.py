"""What the house can be told to do."""

from dataclasses import dataclass


class Unclear(Exception):
    """A command that lacks something or is out of range. The message is the reply, and nothing is changed."""


@dataclass(frozen=True)
class Switch:
    devices: tuple[str, ...]
    on: bool
    brightness: int | None = None


@dataclass(frozen=True)
class Dim:
    """A change of brightness, in percentage points."""

    devices: tuple[str, ...]
    by: int


@dataclass(frozen=True)
class Heat:
    celsius: float
    relative: bool = False


@dataclass(frozen=True)
class StartTimer:
    seconds: int
    label: str = ""


@dataclass(frozen=True)
class CancelTimer:
    label: str = ""
    every: bool = False


Command = Switch | Dim | Heat | StartTimer | CancelTimer
