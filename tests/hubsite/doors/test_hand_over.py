"""Hand-overs and consultations, for a client of OpenAI's that keeps its own history and brings its own tool."""

import json

import openai
import pytest

from tests.support.hubs import llm
from tests.support.process import HubProcess
from tests.support.upstream import call_tools, say, whole

WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {}}}
TO_HR = call_tools(("hand_over", {"agent": "hr"}), text="That is for HR.")
ASK_LEGAL = call_tools(("consult", {"agent": "legal", "question": "May we?"}))


class Chat:
    def __init__(self, client):
        self._client, self._messages = client, []

    def send(self, text, model="auto"):
        """Return what was said, after running the client's tool for as long as that is asked for."""
        self._messages.append({"role": "user", "content": text})
        said = ""
        while True:
            tools = [{"type": "function", "function": WEATHER}]
            reply = self._client.chat.completions.create(model=model, messages=self._messages, tools=tools)
            message = reply.choices[0].message
            self._messages.append(message.model_dump(exclude_none=True))
            said += message.content or ""
            if not message.tool_calls:
                return said
            self._messages += [{"role": "tool", "tool_call_id": c.id, "content": "sunny"} for c in message.tool_calls]


class Responses:
    def __init__(self, client):
        self._client, self._items = client, []

    def send(self, text, model="auto"):
        self._items.append({"role": "user", "content": text})
        said = ""
        while True:
            tools = [{"type": "function", **WEATHER}]
            reply = self._client.responses.create(model=model, input=self._items, tools=tools, store=False)
            self._items += [item.model_dump(exclude_none=True) for item in reply.output]
            said += reply.output_text
            calls = [item for item in reply.output if item.type == "function_call"]
            if not calls:
                return said
            self._items += [{"type": "function_call_output", "call_id": c.call_id, "output": "sunny"} for c in calls]


@pytest.fixture(scope="module")
def hub(tmp_path_factory, provider):
    hub = HubProcess(tmp_path_factory.mktemp("colleagues"), HUB_LLM_BASE_URL=provider.url)
    agents = [
        llm("helpdesk", keywords=["laptop"], hands_over_to=["hr", "doctor"], consults=["legal", "far"], tools=["find"]),
        llm("hr", examples=["how much leave do I have", "where is my contract"]),
        llm("doctor", private=True, routed=False),
        llm("legal", routed=False),
        {"name": "far", "kind": "http", "url": f"{provider.root}/far", "side_effects": False, "routed": False},
    ]
    try:
        hub.start("--init", hub.write({"agents": agents})).populate({"Chat": {}, "Responses": {}})
        yield hub
    finally:
        hub.stop()


@pytest.fixture(params=[Chat, Responses])
def client(request, hub, provider):
    provider.reset()
    with openai.OpenAI(base_url=f"{hub.url}/v1", api_key=hub.keys[request.param.__name__], max_retries=0) as sdk:
        yield request.param(sdk)
    assert provider.refused == []


def test_the_receiver_calls_the_clients_tool_and_keeps_the_conversation(client, provider):
    provider.script("helpdesk", TO_HR)
    provider.script("hr", call_tools(("weather", {})), say("Take the day off."), say("It is sunny."))
    assert client.send("My laptop and I need a holiday") == "That is for HR.Take the day off."
    assert "sunny" in json.dumps(provider.calls("hr")[1].body["messages"])
    assert client.send("Why?") == "It is sunny."


@pytest.mark.parametrize("first", [say("Rest."), call_tools(("weather", {}))], ids=["text", "tool"])
def test_what_was_handed_to_a_private_agent_is_not_shown_when_it_is_sent_back(client, provider, first):
    provider.script("helpdesk", call_tools(("hand_over", {"agent": "doctor"}), text="Sorry about the rash."))
    provider.script("doctor", first, say("Rest."))
    assert client.send("My laptop gave me a rash").endswith("Rest.")
    client.send("Write a poem", model="legal")
    assert provider.calls("legal")[0].body["messages"] == [{"role": "user", "content": "Write a poem"}]


def test_a_consulted_agent_gets_neither_the_history_nor_the_clients_tools(client, provider):
    provider.script("helpdesk", call_tools(("weather", {})), ASK_LEGAL, say("You may."))
    assert client.send("May I take my laptop outside?") == "You may."
    asked = provider.calls("legal")[0].body
    assert (asked["messages"], asked.get("tools")) == ([{"role": "user", "content": "May we?"}], None)


def test_a_remote_agent_is_consulted_after_a_clients_result_only_on_a_yes(client, provider):
    ask_far = call_tools(("consult", {"agent": "far", "question": "May we?"}))
    provider.script("helpdesk", call_tools(("weather", {})), ask_far, say("They agree."))
    provider.script("far", whole({"response": "Agreed."}))
    assert ("(yes or no)" in client.send("May I sell my laptop?"), provider.calls("far")) == (True, [])
    assert (client.send("yes"), len(provider.calls("far"))) == ("They agree.", 1)
