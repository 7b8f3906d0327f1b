import json

import pytest

from agents.support import database
from routing.access.keys import key_access
from routing.models import Key
from tests.support import plugin
from tests.support.hubs import ask, python

CALLER = python("caller", tools=["pay", "find", "stall", "misbehave", "pay_slowly"])
LARGE = {"name": "large", "tool": "pay", "when": "args.amount > 100", "effect": "approve"}


@pytest.fixture(autouse=True)
def paid():
    plugin.paid.clear()
    return plugin.paid


async def stored_access(**fields):
    """A real key's, since an approval checks its caller again."""

    def create():
        (key := Key(name="shop", **fields)).issue()
        return key_access(key)

    return await database.run(create)


async def call(hub, tool, args, **fields):
    return await ask(hub, json.dumps([tool, args]), agent="caller", **fields)
