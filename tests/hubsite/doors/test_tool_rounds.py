"""A task keeps its marks and its history through the rounds of a client's own tools."""

import json

import pytest

from tests.hubsite.doors.test_openai_tools import OSLO, Chat, result, user
from tests.support.hubs import llm
from tests.support.process import HubProcess
from tests.support.upstream import call_tools, say

AGENTS = [
    llm("plain", keywords=["forecast"]),
    llm("clerk", keywords=["invoice"], tools=["pay"]),
    llm("hr", keywords=["salary"], private=True),
    llm("nurse", keywords=["illness"], private=True, stand_in="plain"),
]
MADE_ELSEWHERE = {"id": "toolu_1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}


@pytest.fixture(scope="module")
def running(tmp_path_factory, provider):
    hub = HubProcess(tmp_path_factory.mktemp("rounds"), HUB_LLM_BASE_URL=provider.url, HUB_RATE_LIMIT="10000/minute")
    try:
        hub.start("--init", hub.write({"agents": AGENTS})).populate({"main": {}})
        yield hub
    finally:
        hub.stop()


@pytest.fixture
def hub(running, provider):
    provider.reset()
    return running


def last_sent(provider, model, role):
    return [each["content"] for each in provider.calls(model)[-1].body["messages"] if each["role"] == role]


def heard(provider, model):
    return json.dumps([each.body for each in provider.calls(model)])


def test_a_private_part_stays_private_after_another_parts_tool_round(hub, provider):
    provider.script("hr", say("It is SECRET."))
    provider.script("plain", call_tools(OSLO), say("Sleet."))
    chat = Chat(hub)
    (call,) = chat.send(user("Check if my salary is MARKER. Then get the forecast for Oslo"))["tool_calls"]
    assert chat.send(result(call))["content"] == "Sleet."
    chat.send(user("Get the forecast for Bergen"))
    assert "Bergen" in heard(provider, "plain")
    assert "MARKER" not in heard(provider, "plain")
    assert "SECRET" not in heard(provider, "plain")


def test_a_private_agents_call_hides_no_other_agents_round(hub, provider):
    provider.script("hr", call_tools(OSLO), say("Paid."))
    chat = Chat(hub, model="hr")
    chat.send(result(chat.ask("salary")["tool_calls"][0]))
    Chat(hub, model="plain").send(
        user("forecast"), {"role": "assistant", "tool_calls": [MADE_ELSEWHERE]}, result(MADE_ELSEWHERE)
    )
    assert last_sent(provider, "plain", "tool") == ["sleet"]
