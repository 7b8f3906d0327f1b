"""Agents whose every effect is a line in a file, so that a test can count them across processes."""

import json
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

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

    def args(self, order="A", **more):
        return {"ledger": str(self.path), "order": order, **more}

    def message(self, order="A", amount=1, seconds=0, **plan):
        return json.dumps({"args": self.args(order, amount=amount, seconds=seconds), **plan})

    @property
    def booked(self):
        return Counter(self.path.read_text().splitlines())


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]
