"""Agents whose every effect is a line in a file, so that a test can count them across processes."""

import json
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support import wait_for
from tests.support.committee import STURDY
from tests.support.hubs import python

CLERK = {"tools": ["book"], "routed": False, "breaker": STURDY}
AGENTS = [
    python("clerk", **CLERK),
    python("hasty", "clerk", timeout=0.15, **CLERK),
    python("covered", "clerk", timeout=0.15, stand_in="deputy", **CLERK),
    python("deputy", **CLERK),
    python("discreet", "clerk", log_text=False, **CLERK),
    python("two_steps", **CLERK),
    python("counter", routed=False),
]
CONFIRMED, APPROVED = 50, 500
POLICIES = [
    {"name": "asker", "tool": "book", "when": f"args.amount == {CONFIRMED}.0", "effect": "confirm"},
    {"name": "staff", "tool": "book", "when": f"args.amount >= {APPROVED}", "effect": "approve"},
]


class Ledger:
    def __init__(self, folder):
        self.path = folder / uuid.uuid4().hex
        self.path.touch()
        self._turns = self.path.with_suffix(".turns")
        self._turns.touch()

    def args(self, order="A", **more):
        return {"ledger": str(self.path), "order": order, **more}

    def message(self, order="A", amount=1, seconds=0, **plan):
        return json.dumps({"args": self.args(order, amount=amount, seconds=seconds), **plan})

    @property
    def booked(self):
        return Counter(self.path.read_text().splitlines())

    @property
    def clerks_at_work(self):
        noted = self._turns.read_text()
        return noted.count("began") - noted.count("ended")

    def release(self):
        """Wait for a clerk whose message says `held`, and let all such clerks go on."""
        wait_for(lambda: self.clerks_at_work)
        self.path.with_suffix(".released").touch()

    def wait_for_clerks(self):
        """Wait until every clerk's thread has ended, including those that the hub has abandoned."""
        wait_for(lambda: not self.clerks_at_work)


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]
