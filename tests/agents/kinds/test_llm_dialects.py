"""The starter's `research` and the router, against providers that are as strict as the real ones."""

import json

import pytest

from agents import starter
from agents.base import Message
from agents.support import database
from routing.config import file
from routing.models import Decision, Exchange
from tests.support.dialects import ANSWER, DIALECTS, THOUGHT, DeepSeek, OpenAIReasoning, OpenRouter, bad_request
from tests.support.hubs import ask, attempts, configure, llm, python, rows
from tests.support.upstream import say

RESEARCH = file.read(starter.CONFIG).agents[0].model_dump() | {"stand_in": "", "examples": [], "model": "m"}


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_research_completes_two_tool_steps_turn_after_turn(start_hub, upstream, dialect):
    upstream.script("m", provider := dialect())
    hub = await start_hub(RESEARCH)
    fields = {"agent": "research", "conversation": "c", "parameters": {"temperature": 0.2, "max_tokens": 900}}
    for _ in range(2):
        refused = provider.refused
        record = await ask(hub, "What is a breaker?", **fields)
        assert (attempts(record), record.response) == ([("research", "answered")], ANSWER)
        assert [(call.tool, call.status) for call in record.parts[0].calls] == [
            ("search", "succeeded"),
            ("calc", "succeeded"),
        ]
        assert THOUGHT not in json.dumps(record.for_caller())
        last = upstream.calls("m")[-1].body
        assert last.get("max_tokens", last.get("max_completion_tokens")) == 900
    assert provider.refused == refused  # the second turn needed no retry


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_the_router_needs_no_setting(start_hub, upstream, settings, dialect):
    settings.HUB_ROUTER_MODEL, settings.HUB_AGENT_MODEL, settings.HUB_ROUTER_THRESHOLD = "", "m", 1
    upstream.script("m", provider := dialect())
    hub = await start_hub(python("echo", description="Repeats things"))
    for _ in range(3):
        refused = provider.refused
        assert (await ask(hub, "anything")).summary_fields().items() >= {"intent": "echo", "stage": "llm"}.items()
    assert provider.refused == refused


async def test_a_model_that_wants_reasoning_takes_over_a_conversation_that_has_none(start_hub, upstream):
    upstream.script("m", DeepSeek())
    history = [Message("user", "Hello"), Message("assistant", "Hello yourself")]
    assert (await ask(await start_hub(RESEARCH), agent="research", history=history)).response == ANSWER


async def test_reasoning_goes_to_no_other_model(start_hub, upstream):
    upstream.script("m", DeepSeek())
    hub = await start_hub(RESEARCH, llm("other", tools=["search", "calc"]))
    for agent in ("research", "other"):
        await ask(hub, agent=agent, conversation="c")
    sent = json.dumps(upstream.calls("other")[0].body)
    assert (THOUGHT in sent, "circuit breaker" in sent) == (False, True)


async def test_signatures_that_a_newer_model_refuses_do_not_leave_the_conversation_stuck(start_hub, upstream):
    async def newer(request):
        stale = "reasoning_details" in await request.text()
        return await (bad_request("Invalid `signature` in `thinking` block") if stale else say("Fresh"))(request)

    upstream.script("m", OpenRouter())
    hub = await start_hub(RESEARCH)
    await ask(hub, agent="research", conversation="c")
    upstream.script("m", newer)
    assert (await ask(hub, agent="research", conversation="c")).response == "Fresh"


@pytest.mark.parametrize("log_text", [True, False])
async def test_reasoning_obeys_log_text_and_is_given_back_either_way(start_hub, upstream, log_text):
    upstream.script("m", DeepSeek())
    hub = await start_hub(RESEARCH | {"log_text": log_text})
    for _ in range(2):
        await ask(hub, agent="research", conversation="c")
    assert THOUGHT in json.dumps(upstream.calls("m")[3].body)
    assert (THOUGHT in str(await rows(Exchange.objects.values()))) is log_text
    assert THOUGHT not in str(await database.run(list, Decision.objects.values()))


async def test_parameters_are_layered_and_null_is_never_sent(start_hub, upstream):
    provider = {"name": "p", "base_url": upstream.url, "parameters": {"stream_options": None, "seed": 1, "top_k": 5}}
    agent = llm("a", provider="p", parameters={"seed": 2, "top_p": 0.5, "temperature": None, "max_tokens": 50})
    hub = await start_hub(agent, providers=[provider])
    record = await ask(hub, agent="a", parameters={"top_p": 0.7, "temperature": 0.3, "max_completion_tokens": 9})
    sent = {name: value for name, value in upstream.calls("a")[0].body.items() if name != "messages"}
    assert sent == {"model": "a", "stream": True, "seed": 2, "top_k": 5, "top_p": 0.7, "max_completion_tokens": 9}
    assert record.ignored_parameters == ["temperature"]


async def test_one_callers_bad_value_changes_nothing_for_others(start_hub, upstream):
    async def up_to_one(request):
        too_hot = (await request.json()).get("temperature", 0) > 1
        return await (bad_request("temperature: range: 0..1") if too_hot else say("Hi"))(request)

    upstream.script("a", up_to_one)
    hub = await start_hub(llm("a"))
    hot = await ask(hub, agent="a", parameters={"temperature": 1.9})
    mild = await ask(hub, agent="a", parameters={"temperature": 0.2})
    assert (hot.response, hot.ignored_parameters, mild.ignored_parameters) == ("Hi", ["temperature"], [])
    assert upstream.calls("a")[-1].body["temperature"] == 0.2


async def test_two_values_that_clash_are_not_remembered_as_refused(start_hub, upstream):
    async def one_or_the_other(request):
        both = {"temperature", "top_p"} <= (await request.json()).keys()
        return await (bad_request("`temperature` and `top_p` cannot both be specified") if both else say("Hi"))(request)

    upstream.script("a", one_or_the_other)
    hub = await start_hub(llm("a"))
    assert (await ask(hub, agent="a", parameters={"temperature": 0.5, "top_p": 0.9})).response == "Hi"
    assert (await ask(hub, agent="a", parameters={"temperature": 0.5})).ignored_parameters == []


@pytest.mark.parametrize("parameters", [{"max_tokens": 5}, {"response_format": {"type": "json_object"}}])
async def test_a_callers_limit_or_format_is_never_dropped(start_hub, upstream, parameters):
    async def refuses(request):
        for name in (await request.json()).keys() & {"max_tokens", "max_completion_tokens", "response_format"}:
            return await bad_request("Not supported", name)(request)
        return await say("Unbounded")(request)

    upstream.script("a", refuses)
    hub = await start_hub(llm("a"))
    assert [(await ask(hub, agent="a", parameters=parameters)).outcome for _ in range(2)] == ["refused"] * 2


async def test_a_limit_that_is_too_large_is_not_respelt_into_one_that_the_server_ignores(start_hub, upstream):
    async def up_to_8000(request):
        too_large = (await request.json()).get("max_tokens", 0) > 8000
        return await (bad_request("Invalid max_tokens value") if too_large else say("Hi"))(request)

    upstream.script("a", up_to_8000)
    hub = await start_hub(llm("a"))
    assert (await ask(hub, agent="a", parameters={"max_tokens": 9999})).outcome == "refused"
    await ask(hub, agent="a", parameters={"max_tokens": 10})
    assert upstream.calls("a")[-1].body["max_tokens"] == 10


async def test_an_error_that_only_uses_a_parameters_word_drops_nothing(start_hub, upstream):
    upstream.script("a", bad_request("Please stop sending these. Provider returned an error"))
    hub = await start_hub(llm("a", parameters={"provider": {"zdr": True}}))
    await ask(hub, agent="a", parameters={"stop": ["x"]})
    assert len(upstream.calls("a")) == 1


async def test_a_forced_tool_choice_holds_for_the_first_step_only(start_hub, upstream):
    upstream.script("m", OpenAIReasoning())
    await ask(await start_hub(RESEARCH | {"parameters": {"tool_choice": "required"}}), agent="research")
    assert [call.body.get("tool_choice") for call in upstream.calls("m")] == ["required", None, None]


async def test_a_providers_headers_name_the_user_and_its_query_stays(start_hub, upstream):
    provider = {"name": "p", "base_url": f"{upstream.url}/?api-version=1", "headers": {"X-User": "{user}"}}
    hub = await start_hub()
    await configure(llm("a", provider="p"), providers=[provider])
    await ask(hub, agent="a")
    (call,) = upstream.calls("a")
    assert (call.path, call.headers["X-User"]) == ("/v1/chat/completions?api-version=1", "caller-1")


@pytest.mark.parametrize(
    "error", ["input length and `max_tokens` exceed context limit", "bad `max_tokens` and temperature"]
)
async def test_one_callers_message_does_not_take_the_operators_parameters_from_others(start_hub, upstream, error):
    async def dislikes_long(request):
        return await (bad_request(error) if "long" in await request.text() else say("Hi"))(request)

    upstream.script("a", dislikes_long)
    hub = await start_hub(llm("a", keywords=["hello"], parameters={"max_tokens": 100, "temperature": 0}))
    await ask(hub, "hello, at long length")
    await ask(hub, "hello")
    assert upstream.calls("a")[-1].body.items() >= {"max_tokens": 100, "temperature": 0}.items()


async def test_what_both_the_agent_and_its_callers_set_is_learnt_too(start_hub, upstream):
    upstream.script("m", provider := OpenAIReasoning())
    hub = await start_hub(llm("m", parameters={"max_tokens": 100, "temperature": 0}))
    for _ in range(2):
        refused = provider.refused
        assert (await ask(hub, agent="m", parameters={"max_tokens": 50, "temperature": 0.3})).response == ANSWER
    assert provider.refused == refused
