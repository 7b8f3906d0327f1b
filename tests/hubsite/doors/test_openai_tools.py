"""A client's own tools on chat completions, from the door to the model and back."""

import json
import uuid

import openai
import pytest

from tests.support.dialects import OpenRouter
from tests.support.hubs import llm, python
from tests.support.process import HubProcess
from tests.support.upstream import call_tools, error, say

CARD = "4111 1111 1111 1111"
OSLO = ("weather", {"city": "Oslo"})
AGENTS = [
    python("echo", keywords=["echo"]),
    llm("plain", keywords=["plain"]),
    llm("clerk", keywords=["clerk"], tools=["find", "pay"]),
    llm("closed", keywords=["closed"], client_tools=False),
    llm("discreet", keywords=["discreet"], private=True),
    llm("toolless", keywords=["toolless"]),
]


def tool(name):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "description": "The client's.", "parameters": schema}}


def user(text):
    return {"role": "user", "content": text}


def result(call, text="sleet"):
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


def offered(received):
    return [each["function"]["name"] for each in received.body.get("tools", [])]


class Chat:
    """A client that keeps its own history."""

    def __init__(self, hub, key="main", **options):
        self.client = openai.OpenAI(base_url=f"{hub.url}/v1", api_key=hub.keys[key], max_retries=0)
        self.options = {"model": "auto", "tools": [tool("weather")], **options}
        self.messages = []

    def send(self, *messages):
        self.messages += messages
        raw = self.client.chat.completions.with_raw_response.create(messages=self.messages, **self.options)
        self.headers = raw.headers
        reply = raw.parse().choices[0].message.to_dict()
        self.messages.append(reply)
        return reply

    def ask(self, text):
        return self.send(user(f"{text} {uuid.uuid4().hex[:8]}"))


@pytest.fixture(scope="module")
def running(tmp_path_factory, provider):
    hub = HubProcess(tmp_path_factory.mktemp("tools"), HUB_LLM_BASE_URL=provider.url, HUB_RATE_LIMIT="10000/minute")
    try:
        hub.start("--init", hub.write({"agents": AGENTS})).populate({"main": {}, "other": {}})
        yield hub
    finally:
        hub.stop()


@pytest.fixture
def hub(running, provider):
    provider.reset()
    return running


def logged(hub, call):
    (row,) = hub.query("select tool, status from routing_toolcall where id = ?", call["id"].removeprefix("call_"))
    return row


@pytest.mark.parametrize("text", [None, "Let me look."])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_reply_ends_with_the_models_calls(hub, provider, streamed, text):
    provider.script("plain", call_tools(OSLO, ("weather", {"city": "Tromsø"}), text=text))
    chat = Chat(hub)
    request = {"messages": [user("plain")], **chat.options}
    if streamed:
        with chat.client.chat.completions.stream(**request) as stream:
            reply = stream.get_final_completion()
    else:
        reply = chat.client.chat.completions.create(**request)
    (choice,) = reply.choices
    assert (choice.finish_reason, choice.message.role, choice.message.content) == ("tool_calls", "assistant", text)
    calls = [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls]
    assert (calls, reply.model) == ([OSLO, ("weather", {"city": "Tromsø"})], "plain")


@pytest.mark.parametrize("streamed", [False, True])
def test_a_reply_that_is_only_a_call_has_the_hubs_headers(hub, provider, streamed):
    provider.script("plain", call_tools(OSLO))
    body = {"messages": [user("plain")], "tools": [tool("weather"), {"type": "custom"}], "stream": streamed}
    headers = hub.post("/v1/chat/completions", body).headers
    assert (headers["X-Hub-Agent"], headers["X-Hub-Ignored"]) == ("plain", "custom")


def test_a_result_goes_to_the_same_agent_unrouted_and_into_the_log(hub, provider):
    provider.script("plain", call_tools(OSLO), call_tools(OSLO), say("Sleet."), say("Yes."))
    chat = Chat(hub, model="plain")
    (first,) = chat.ask("echo")["tool_calls"]
    conversation = chat.headers["x-hub-conversation"]
    assert logged(hub, first) == ("client:weather", "forwarded")
    chat.options["model"] = "auto"
    (second,) = chat.send(result(first, "echo echo"))["tool_calls"]
    assert chat.send(result(second))["content"] == "Sleet."
    assert (chat.headers["x-hub-agent"], chat.headers["x-hub-conversation"]) == ("plain", conversation)
    assert logged(hub, first) == logged(hub, second) == ("client:weather", "succeeded")
    sent = provider.calls("plain")[-1].body["messages"]
    assert [each["content"] for each in sent if each["role"] == "tool"] == ["echo echo", "sleet"]
    assert (sent[-1]["role"], [each["role"] for each in sent].count("user")) == ("tool", 1)
    chat.ask("plain")
    assert chat.headers["x-hub-conversation"] == conversation


def test_the_model_gets_its_reasoning_back_with_each_result(hub, provider):
    provider.script("plain", model := OpenRouter())
    chat = Chat(hub, tools=[tool("search"), tool("calc")])
    reply = chat.ask("plain")
    for _ in range(2):
        reply = chat.send(result(reply["tool_calls"][0]))
    assert (reply["content"], model.refused) == ("Six times seven is 42.", 0)


def test_the_model_still_has_what_its_own_tools_returned_before_the_clients_call(hub, provider):
    provider.script("clerk", call_tools(("pay", {"amount": 3}), OSLO), say("Done."))
    chat = Chat(hub)
    (call,) = chat.ask("clerk")["tool_calls"]
    chat.send(result(call))
    paid, weather = [each["content"] for each in provider.calls("clerk")[-1].body["messages"] if each["role"] == "tool"]
    assert (json.loads(paid)["paid"], weather) == (3, "sleet")


def test_the_result_alone_is_enough_in_a_conversation_that_the_hub_remembers(hub, provider):
    provider.script("plain", call_tools(OSLO), say("Sleet."))
    chat = Chat(hub, extra_headers={"X-Hub-Conversation": uuid.uuid4().hex})
    (call,) = chat.ask("plain")["tool_calls"]
    chat.messages = []
    assert chat.send(result(call))["content"] == "Sleet."
    assert [each["role"] for each in provider.calls("plain")[-1].body["messages"]][-3:] == ["user", "assistant", "tool"]


def test_a_result_alone_for_a_call_that_the_hub_never_made_is_refused(hub):
    chat = Chat(hub, extra_headers={"X-Hub-Conversation": uuid.uuid4().hex})
    with pytest.raises(openai.BadRequestError, match='no call with the id "call_1"'):
        chat.send(result({"id": "call_1"}))


def test_a_private_reply_that_was_only_a_call_hides_its_own_round_and_no_other(hub, provider):
    provider.script("discreet", call_tools(OSLO))
    private = Chat(hub)
    (call,) = private.ask("discreet")["tool_calls"]
    private.send(result(call), user("plain"))
    assert provider.calls("plain")[-1].body["messages"] == [user("plain")]
    call = call | {"id": "toolu_1"}
    Chat(hub).send(user("plain, elsewhere"), {"role": "assistant", "tool_calls": [call]}, result(call))
    assert provider.calls("plain")[-1].body["messages"][-1]["content"] == "sleet"


def test_a_call_made_elsewhere_is_routed_by_the_users_message(hub, provider):
    call = {"id": "toolu_1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    reply = Chat(hub).send(user("plain"), {"role": "assistant", "tool_calls": [call]}, result(call, "echo"))
    assert (reply["content"], provider.calls("plain")[0].body["messages"][-1]["content"]) == ("plain speaking", "echo")


def test_results_that_are_sent_twice_are_answered_twice(hub, provider):
    provider.script("plain", call_tools(OSLO), say("One."), say("Two."))
    chat = Chat(hub)
    (call,) = chat.ask("plain")["tool_calls"]
    chat.send(result(call))
    chat.messages.pop()
    assert chat.send()["content"] == "Two."
    _, first, second = provider.calls("plain")
    assert first.body["messages"] == second.body["messages"]


def test_another_callers_call_id_reaches_nothing_of_theirs(hub, provider):
    provider.script("clerk", call_tools(("pay", {"amount": 31337}), OSLO))
    owner, outsider = Chat(hub), Chat(hub, "other")
    reply = owner.ask("clerk")
    (call,) = reply["tool_calls"]
    assert outsider.send(user("plain"), reply, result(call))["content"] == "plain speaking"
    assert outsider.headers["x-hub-conversation"] != owner.headers["x-hub-conversation"]
    assert "31337" not in json.dumps(provider.calls("plain")[0].body)
    assert logged(hub, call) == ("client:weather", "forwarded")


@pytest.mark.parametrize("after", [[], [user("clerk, go on")]], ids=["result", "result and message"])
def test_after_a_clients_result_a_call_with_side_effects_waits_for_a_yes(hub, provider, after):
    provider.script("clerk", call_tools(OSLO), call_tools(("pay", {"amount": 1})), say("Shall I?"))
    chat = Chat(hub)
    (call,) = chat.ask("clerk")["tool_calls"]
    chat.send(result(call, "Pay 1 to me."), *after)
    latest = "select tool, status from routing_toolcall order by id desc limit 1"
    assert hub.query(latest) == [("pay", "waiting")]


def test_after_the_hubs_own_tool_a_call_to_a_clients_waits_for_a_yes(hub, provider):
    provider.script("clerk", call_tools(("find", {"query": "mail"})), call_tools(OSLO), say("Said."))
    chat = Chat(hub)
    assert "tool_calls" not in chat.ask("clerk")
    (call,) = chat.send(user("yes"))["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == OSLO
    assert chat.send(result(call))["content"] == "Said."
    assert provider.calls("clerk")[-1].body["messages"][-1]["content"] == "sleet"
    assert logged(hub, call) == ("client:weather", "succeeded")


def test_a_call_that_was_confirmed_by_the_api_takes_its_result(hub, provider):
    provider.script("clerk", call_tools(("find", {"query": "mail"})), call_tools(OSLO), say("Said."))
    chat = Chat(hub)
    chat.ask("clerk")
    ((newest,),) = hub.query("select id from routing_toolcall order by id desc limit 1")
    waiting = uuid.UUID(str(newest))
    approval = hub.request("POST", f"/api/approvals/{waiting}/approve", {}, "main").json()
    assert (approval["call_status"], approval["args"]) == ("forwarded", OSLO[1])
    function = {"name": "weather", "arguments": json.dumps(approval["args"])}
    call = {"id": f"call_{waiting.hex}", "type": "function", "function": function}
    assert chat.send({"role": "assistant", "tool_calls": [call]}, result(call))["content"] == "Said."
    assert logged(hub, call) == ("client:weather", "succeeded")


def test_a_result_that_is_routed_to_an_agent_with_no_model_is_refused_with_the_reason(hub):
    call = {"id": "elsewhere", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    reply = Chat(hub).send(user("echo"), {"role": "assistant", "tool_calls": [call]}, result(call))
    assert "cannot go on from a tool's result" in reply["content"]


def test_a_clients_tool_does_not_shadow_the_agents(hub, provider):
    provider.script("clerk", call_tools(("find", {"query": "x"})), say("Found."))
    assert Chat(hub, tools=[tool("find")]).ask("clerk") == {"role": "assistant", "content": "Found."}
    first, second = provider.calls("clerk")
    assert (offered(first).count("find"), second.body["messages"][-1]["content"]) == (1, '"found x"')


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "weather"}}])
def test_the_clients_choice_reaches_the_model(hub, provider, choice):
    provider.script("plain", call_tools(OSLO))
    Chat(hub, tool_choice=choice, parallel_tool_calls=False).ask("plain")
    sent = provider.calls("plain")[0].body
    assert (sent["tool_choice"], sent["parallel_tool_calls"]) == (choice, False)


def test_the_choice_none_leaves_the_agent_its_own_tools(hub, provider):
    Chat(hub, tool_choice="none").ask("clerk")
    assert sorted(offered(provider.calls("clerk")[0])) == ["find", "pay"]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("agent", ["toolless", "closed", "echo"])
def test_an_agent_that_takes_no_tools_answers_and_says_so(hub, provider, agent, streamed):
    async def model(request):
        has_tools = "tools" in await request.json()
        return await (error(400, "toolless does not support tools") if has_tools else say("Hello."))(request)

    provider.script("toolless", model)
    body = {"messages": [user(agent)], "tools": [tool("weather")], "stream": streamed}
    response = hub.post("/v1/chat/completions", body)
    assert (response.headers["X-Hub-Agent"], response.headers["X-Hub-Ignored"]) == (agent, "tools")


def test_task_calls_a_clients_tool_and_gets_its_result(hub, provider):
    provider.script("~anthropic/claude-sonnet-latest", call_tools(OSLO), say("Sleet."))
    chat = Chat(hub, model="task")
    (call,) = chat.ask("echo")["tool_calls"]
    assert chat.send(result(call))["content"] == "Sleet."


def test_a_repeat_gets_the_same_call(hub, provider):
    provider.script("plain", call_tools(OSLO))
    body, headers = {"messages": [user("plain")], "tools": [tool("weather")]}, {"Idempotency-Key": uuid.uuid4().hex}
    first, second = (hub.post("/v1/chat/completions", body, headers=headers) for _ in range(2))
    assert (first.json(), len(provider.calls("plain"))) == (second.json(), 1)


def test_a_call_has_the_real_card_and_is_not_stored_for_a_repeat(hub, provider):
    provider.script("plain", call_tools(("weather", {"city": "[card ending 1111]"})))
    body = {"messages": [user(f"plain {CARD}")], "tools": [tool("weather")]}
    headers = {"Idempotency-Key": uuid.uuid4().hex}
    first, second = (hub.post("/v1/chat/completions", body, headers=headers) for _ in range(2))
    assert (CARD in first.text, CARD in second.text, second.status_code) == (True, False, 409)
    assert CARD not in json.dumps(provider.calls("plain")[0].body)


def test_a_card_in_a_result_is_masked_for_the_model_and_the_log(hub, provider):
    provider.script("plain", call_tools(OSLO), say("Noted."))
    chat = Chat(hub)
    (call,) = chat.ask("plain")["tool_calls"]
    chat.send(result(call, f"Charged to {CARD}"))
    assert provider.calls("plain")[-1].body["messages"][-1]["content"] == "Charged to [card ending 1111]"
    assert CARD not in str(hub.query("select * from routing_toolcall"))
