"""Runs the checks on outside services."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from routing.support.tasks import BackgroundTasks

# By service name: its configuration, and the function that checks it.
HealthChecks = dict[str, tuple[object, Callable[[], Coroutine[Any, Any, Any]]]]


@dataclass(frozen=True)
class _LastCheck:
    configuration: object
    next_due: float
    task: asyncio.Task[Any]


class HealthPoller:
    """Checks each outside service periodically, and at once when its configuration changes.

    Each check is a task of its own, so a service that hangs holds up no other.
    """

    def __init__(self) -> None:
        self._background = BackgroundTasks()
        self._last: dict[str, _LastCheck] = {}

    def run(self, services: HealthChecks) -> None:
        for name in self._last.keys() - services.keys():
            self._last.pop(name).task.cancel()
        for name, (configuration, check) in services.items():
            last = self._last.get(name)
            if last:
                is_due = time.monotonic() >= last.next_due and last.task.done()
                if last.configuration == configuration and not is_due:
                    continue
                last.task.cancel()
            next_due = time.monotonic() + settings.HUB_CHECK_SECONDS
            self._last[name] = _LastCheck(configuration, next_due, self._background.start(check()))

    def cancel(self) -> None:
        self.run({})
