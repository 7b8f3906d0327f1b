"""A task keeps its marks and its history through the rounds of a client's own tools."""

import json

import pytest

from tests.hubsite.doors.test_openai_tools import OSLO, Chat, result, user
from tests.support.hubs import llm
from tests.support.process import HubProcess
from tests.support.upstream import call_tools, error, say

AGENTS = [
    llm("plain", keywords=["forecast"]),
    llm("clerk", keywords=["invoice"], tools=["pay"]),
    llm("hr", keywords=["salary"], private=True),
    llm("nurse", keywords=["illness"], private=True, stand_in="plain"),
    llm("quiet", keywords=["diary"], log_text=False, tools=["find"]),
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


def test_a_stand_in_for_a_private_agent_goes_on_with_its_own_task(hub, provider):
    provider.script("nurse", error(401))
    provider.script("plain", call_tools(OSLO), say("Stay in."))
    chat = Chat(hub)
    (call,) = chat.send(user("My illness is MARKER"))["tool_calls"]
    chat.send(result(call))
    assert last_sent(provider, "plain", "user") == ["My illness is MARKER"]
    assert last_sent(provider, "plain", "tool") == ["sleet"]
    chat.options["model"] = "clerk"
    chat.ask("invoice")
    assert "MARKER" not in heard(provider, "clerk")


def test_an_empty_result_is_still_a_result_in_the_next_round(hub, provider):
    provider.script("plain", call_tools(OSLO), call_tools(OSLO), say("Sleet."))
    chat = Chat(hub)
    (first,) = chat.ask("forecast")["tool_calls"]
    (second,) = chat.send(result(first, ""))["tool_calls"]
    chat.send(result(second))
    assert last_sent(provider, "plain", "tool") == ["null", "sleet"]


def test_a_task_goes_on_without_the_reply_that_the_client_threw_away(hub, provider):
    provider.script("plain", call_tools(OSLO), say("THROWN"), call_tools(OSLO), say("Sleet."))
    chat = Chat(hub)
    chat.send(result(chat.ask("forecast")["tool_calls"][0], "rain"))
    chat.messages.pop()
    chat.send(result(chat.send()["tool_calls"][0]))
    assert "THROWN" not in heard(provider, "plain")
    assert last_sent(provider, "plain", "tool") == ["rain", "sleet"]


def test_a_task_that_began_elsewhere_has_each_call_once(hub, provider):
    provider.script("plain", call_tools(OSLO), say("Sleet."))
    chat = Chat(hub)
    called = {"role": "assistant", "tool_calls": [MADE_ELSEWHERE]}
    (call,) = chat.send(user("forecast"), called, result(MADE_ELSEWHERE, "rain"))["tool_calls"]
    chat.send(result(call))
    assert last_sent(provider, "plain", "user") == ["forecast"]
    assert last_sent(provider, "plain", "tool") == ["rain", "sleet"]


def test_a_yes_is_taken_in_a_task_that_began_elsewhere(hub, provider):
    provider.script("clerk", call_tools(("pay", {"amount": 1})), say("Paid."))
    chat = Chat(hub)
    chat.send(user("invoice"), {"role": "assistant", "tool_calls": [MADE_ELSEWHERE]}, result(MADE_ELSEWHERE))
    assert chat.send(user("yes"))["content"] == "Paid."
    assert hub.query("select status from routing_toolcall where tool = 'pay'") == [("succeeded",)]


def test_a_private_part_stays_private_after_the_reply_is_continued(hub, provider):
    provider.script("hr", say("It is SECRET."))
    provider.script("plain", say("Sleet"), say(" and rain."))
    chat = Chat(hub)
    chat.send(user("Check if my salary is MARKER. Then get the forecast for Bodø"))
    chat.send()
    rest = chat.messages.pop()["content"]
    chat.messages[-1]["content"] += rest
    chat.send(user("Get the forecast for Bergen"))
    assert "Bergen" in heard(provider, "plain")
    assert "SECRET" not in heard(provider, "plain")


def test_an_unlogged_agents_rounds_store_none_of_their_text(hub, provider):
    provider.script("quiet", call_tools(("weather", {"city": "HUSH"})), call_tools(OSLO), say("HUSH."))
    chat = Chat(hub)
    (first,) = chat.ask("diary HUSH")["tool_calls"]
    (second,) = chat.send(result(first, "HUSH one"))["tool_calls"]
    assert chat.send(result(second, "HUSH two"))["content"] == "HUSH."
    assert last_sent(provider, "quiet", "tool") == ["HUSH one", "HUSH two"]
    for table in ("toolcall", "exchange", "decision", "conversation"):
        assert "HUSH" not in str(hub.query(f"select * from routing_{table}"))


def test_an_unlogged_agents_confirmed_call_gets_its_result(hub, provider):
    provider.script("quiet", call_tools(("find", {"query": "mail"})), call_tools(OSLO), call_tools(OSLO))
    chat = Chat(hub)
    chat.ask("diary")
    (call,) = chat.send(user("yes"))["tool_calls"]
    assert "tool_calls" not in chat.send(result(call, "MUTED"))
    assert last_sent(provider, "quiet", "tool")[-1] == "MUTED"
    assert "tool_calls" not in chat.send(user("no"))
    assert "MUTED" not in str(hub.query("select * from routing_toolcall"))
