import json

import pytest

from agents import Refusal, Turn, plugins
from agents.base import Message
from agents.starter import demo
from agents.tool_errors import Declined
from agents.tools.registry import plugin_tools


class Chat:
    """A conversation with one agent, whose tools are the real ones with no gate before them."""

    def __init__(self, name):
        self.agent = plugins.targets[name](name)
        self.history = []
        # Calls that had a side effect, and errors to raise in place of a tool.
        self.changes = []
        self.errors = {}

    async def call_tool(self, name, args):
        if name in self.errors:
            raise self.errors[name]
        try:
            result = await plugin_tools.dispatch(name, args)
        except Refusal as refusal:
            raise Declined(str(refusal)) from refusal
        if plugin_tools[name].side_effects:
            self.changes.append((name, args))
        return json.loads(json.dumps(result))

    async def say(self, *texts, **fields):
        for text in texts:
            turn = Turn(text, history=tuple(self.history), call_tool=self.call_tool, **fields)
            reply = "".join([piece async for piece in self.agent.reply(turn)])
            self.history += [Message("user", text), Message("assistant", reply, self.agent.id)]
        return reply


@pytest.fixture
def seeded(transactional_db):
    demo.reset()


@pytest.fixture
def shop(seeded):
    return Chat("orders")


@pytest.fixture
def house(seeded):
    return Chat("home_control")


@pytest.fixture
def desk():
    return Chat("desk")
