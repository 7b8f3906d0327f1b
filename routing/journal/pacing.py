"""SQLite's writers do not queue: they try again every 0.1 s. So a command that never paused would starve a hub."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

WORK_SECONDS = 0.4
PAUSE_SECONDS = 0.12


def paced(steps: Iterable[T]) -> Iterator[T]:
    """Pause between the steps now and then."""
    due = time.monotonic() + WORK_SECONDS
    for step in steps:
        yield step
        if time.monotonic() > due:
            time.sleep(PAUSE_SECONDS)
            due = time.monotonic() + WORK_SECONDS
