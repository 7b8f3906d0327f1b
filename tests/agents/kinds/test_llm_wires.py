"""A hub on each of the three APIs, against a provider that refuses what the real ones would."""

import itertools
import json
from io import StringIO

import anthropic  # noqa: F401 (it is slow to import, and the provider must not do that while an agent waits)
import pytest
from django.core.management import call_command

from agents import starter
from agents.errors import Fault
from routing.config import file
from routing.config.schema import Config
from routing.models import ExampleEdit
from tests.support.files import attached, encoded, png
from tests.support.hubs import SERVICE, ask, attempts, configure, llm, logged, python, request
from tests.support.process import HubProcess
from tests.support.upstream import WIRE, call_tools, error, reply, say, whole
from tests.support.wires.base import Call, Reply, Thought, Tokens

APIS = ("chat", "responses", "messages")
RESEARCH = file.read(starter.CONFIG).agents[0].model_dump() | {"stand_in": "", "examples": [], "model": "claude"}
SEARCH = Call("search", {"query": "circuit breaker"})
CALC = Call("calc", {"op": "multiply", "a": 6, "b": 7})
ANSWER = "Six times seven is 42."


@pytest.fixture(params=APIS)
def api(request, upstream, settings):
    """Make it the default provider's API. The provider must have had no cause to refuse a request."""
    settings.HUB_LLM_API = request.param
    yield request.param
    assert upstream.refused == []


def two_steps(**how):
    return [
        reply(Thought("First look"), Thought(), "Let me see.", SEARCH, **how),
        reply(Thought("Then multiply"), CALC, **how),
        reply(Thought("Now answer"), ANSWER, **how),
    ]


def without_marks(value):
    """A call's input becomes text, since the order of its keys is part of the prompt."""
    if isinstance(value, dict):
        if value.get("type") == "tool_use":
            value = value | {"input": json.dumps(value["input"])}
        return {name: without_marks(each) for name, each in value.items() if name != "cache_control"}
    return [without_marks(each) for each in value] if isinstance(value, list) else value


def prompt_of(call):
    """Return what a provider's cache would compare, a block at a time."""
    body = without_marks(call.body)
    blocks = [body.get("tools"), body.get("system"), body.get("instructions")]
    for item in body.get("messages") or body["input"]:
        if isinstance(item.get("content"), list):
            blocks += [item | {"content": block} for block in item["content"]]
        else:
            blocks.append(item)
    return [json.dumps(block, sort_keys=True) for block in blocks]


def begins_as(later, earlier):
    return later[: len(earlier)] == earlier


@pytest.mark.parametrize("how", [{}, {"novelties": True}, {"streamed": False, "novelties": True}], ids=str)
async def test_research_takes_two_steps_with_reasoning_turn_after_turn(start_hub, upstream, api, how):
    upstream.script("claude", *two_steps(**how), *two_steps(**how))
    hub = await start_hub(RESEARCH)
    for _ in range(2):
        record = await ask(hub, "What is a breaker?", agent="research", conversation="c")
        assert (attempts(record), record.response) == ([("research", "answered")], f"Let me see.\n\n{ANSWER}")
        assert [call.status for call in record.parts[0].calls] == ["succeeded", "succeeded"]
    next_turn = json.dumps(upstream.calls("claude")[3].body)
    assert [words for words in ("First look", "Then multiply") if words not in next_turn] == []
    assert ("Now answer" in next_turn) is (api != "chat")
    assert ("commentary" in next_turn) is (api == "responses")


async def test_each_request_begins_as_the_last_did(start_hub, upstream, api):
    steps = [reply(Thought("Multiply"), "Let me see.", CALC, SEARCH), reply(Thought("Answer"), ANSWER)]
    upstream.script("claude", *steps, *steps)
    hub = await start_hub(RESEARCH)
    for _ in range(3):
        await ask(hub, agent="research", conversation="c")
    for earlier, later in itertools.pairwise(map(prompt_of, upstream.calls("claude"))):
        assert later[: len(earlier)] == earlier


async def test_calls_that_are_made_together_keep_their_order_however_long_each_takes_to_judge(start_hub, upstream, api):
    slow_to_judge = Call("search", {"query": "circuit breaker".ljust(1000, "?")})
    upstream.script("claude", reply(Thought("Both"), slow_to_judge, CALC), reply(ANSWER), reply(ANSWER))
    hub = await start_hub(RESEARCH)
    first, _ = [await ask(hub, agent="research", conversation="c") for _ in range(2)]
    assert [call.tool for call in first.parts[0].calls] == ["search", "calc"]
    _, with_results, next_turn = map(prompt_of, upstream.calls("claude"))
    assert next_turn[: len(with_results)] == with_results


async def test_a_stream_that_is_not_labelled_as_one_is_read(start_hub, upstream, api):
    async def unlabelled(request):
        wire = request[WIRE]
        events = wire.events(wire.whole(Reply(("Hello",), Tokens(), "finished"), await request.json()))
        return await whole("".join(f"data: {json.dumps(event)}\n\n" for event in events))(request)

    upstream.script("a", unlabelled)
    assert (await ask(await start_hub(llm("a")), agent="a")).response == "Hello"


async def test_a_conversation_may_change_wire_and_keeps_its_calls_but_not_its_reasoning(start_hub, upstream, settings):
    hub = await start_hub(RESEARCH)
    same_id_twice = [call_tools((call.name, call.arguments)) for call in (SEARCH, CALC)]
    upstream.script("claude", *same_id_twice, say(ANSWER))
    await ask(hub, agent="research", conversation="c")
    for api in ("messages", "responses", "chat", "responses", "messages"):
        settings.HUB_LLM_API = api
        upstream.script("claude", reply(Thought(f"Thought in {api}"), CALC), reply(ANSWER))
        assert (await ask(hub, agent="research", conversation="c")).response == ANSWER
        sent = json.dumps(upstream.calls("claude")[-1].body)
        assert [each for each in APIS if f"Thought in {each}" in sent] == [api]
        assert "circuit breaker" in sent
    assert upstream.refused == []


async def test_thinking_that_is_bound_to_an_earlier_prompt_does_not_leave_the_conversation_stuck(
    start_hub, upstream, settings
):
    async def binds_thinking(request):
        stale = error(400, "Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
        return await (stale if "Old thought" in await request.text() else say("Fresh"))(request)

    settings.HUB_LLM_API = "messages"
    upstream.script("a", reply(Thought("Old thought"), "Hi"), binds_thinking)
    hub = await start_hub(llm("a", prompt="Be brief."))
    await ask(hub, agent="a", conversation="c")
    await configure(llm("a", prompt="Be thorough."))
    assert (await ask(hub, agent="a", conversation="c")).response == "Fresh"


async def test_a_waiting_call_changes_only_the_end_of_a_request(start_hub, upstream, api):
    upstream.script("claude", reply(Call("pay", {"amount": 500})), reply("It waits."))
    policy = {"name": "all", "tool": "pay", "effect": "approve"}
    hub = await start_hub(llm("claude", prompt="Be brief.", tools=["pay"]), policies=[policy])
    for message in ("Pay 500", "And the weather?", "And tomorrow's?"):
        await ask(hub, message, agent="claude", conversation="c")
    first, *_, second, third = (prompt_of(call) for call in upstream.calls("claude"))
    assert begins_as(second, first)
    assert "waiting for approval" in second[-1]
    assert begins_as(third, second[:-1])


async def test_a_full_history_keeps_its_beginning_for_several_turns(start_hub, upstream, settings, api):
    settings.HUB_HISTORY_CHARS = 2000
    upstream.script("claude", reply("word " * 20))
    hub = await start_hub(llm("claude", prompt="Be brief."))
    for turn in range(24):
        await ask(hub, f"Message {turn} {'word ' * 20}", agent="claude", conversation="c")
    prompts = [prompt_of(call) for call in upstream.calls("claude")]
    assert "Message 0 " not in str(prompts[-1])
    assert sum(not begins_as(later, earlier) for earlier, later in itertools.pairwise(prompts)) <= 4


SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}
FORMAT = {"name": "count", "schema": SCHEMA, "strict": True}
PARAMETERS = {
    "max_tokens": 900,
    "reasoning_effort": "low",
    "response_format": {"type": "json_schema", "json_schema": FORMAT},
    "parallel_tool_calls": False,
    "stop": ["END"],
    "seed": 1,
}
TRANSLATED = {
    "chat": (PARAMETERS, []),
    "responses": (
        {
            "max_output_tokens": 900,
            "reasoning": {"effort": "low"},
            "text": {"format": {"type": "json_schema", **FORMAT}},
            "parallel_tool_calls": False,
            "store": False,
        },
        ["seed", "stop"],
    ),
    "messages": (
        {
            "max_tokens": 900,
            "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
            "tool_choice": {"type": "auto", "disable_parallel_tool_use": True},
            "stop_sequences": ["END"],
        },
        ["seed"],
    ),
}


async def test_parameters_are_translated_or_named_as_ignored(start_hub, upstream, api):
    upstream.script("a", reply('{"n": 1}'))
    own = {"temperature": 0.2, "top_p": 0.9, "frequency_penalty": 0.1, "max_completion_tokens": 2000}
    hub = await start_hub(llm("a", tools=["calc"], parameters=own))
    record = await ask(hub, agent="a", parameters=PARAMETERS)
    expected, ignored = TRANSLATED[api]
    (call,) = upstream.calls("a")
    assert {name: call.body.get(name) for name in expected} == expected
    assert (record.response, sorted(record.ignored_parameters)) == ('{"n": 1}', ignored)


async def test_any_format_of_json_can_be_asked_for(start_hub, upstream, api):
    loose = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}}
    upstream.script("a", reply("{}"))
    hub = await start_hub(llm("a", prompt="Answer in JSON."))
    for wanted in ({"type": "json_object"}, {"type": "json_schema", "json_schema": {"name": "n", "schema": loose}}):
        assert (await ask(hub, agent="a", parameters={"response_format": wanted})).response == "{}"


async def test_a_reply_streams_and_its_cached_input_has_its_own_price(start_hub, upstream, api):
    tokens = Tokens(input=10_000, cached=6000, written=3000, output=500, reasoning=400)
    upstream.script("a", reply(Thought("Hm"), "Hello!", tokens=tokens))
    hub = await start_hub(llm("a", price={"input": 4, "output": 20, "cached_input": 0.4, "cache_write": 5}))
    async with hub.handle(request(agent="a")) as stream:
        pieces = [event.text async for event in stream if getattr(event, "text", "")]
    assert pieces == ["Hel", "lo!"]
    decision = await logged(await ask(hub, agent="a"))
    assert (decision.input_tokens, decision.output_tokens) == (10_000, 500)
    assert decision.cost == pytest.approx((1000 * 4 + 6000 * 0.4 + 3000 * 5 + 500 * 20) / 1e6)


async def test_each_failure_has_its_fault(start_hub, upstream, api):
    failures = {
        "key": (error(401), Fault.CREDENTIALS),
        "model": (error(404), Fault.NOT_FOUND),
        "rate": (error(429), Fault.RATE_LIMIT),
        "overloaded": (error(529), Fault.UPSTREAM),
        "long": (error(400, "prompt is too long: 210000 tokens > 200000 maximum"), Fault.TOO_LONG),
        "midway": (reply("Hello", fails="Overloaded"), Fault.UPSTREAM),
        "unfinished": (reply("Hello", fails=""), Fault.BAD_REPLY),
        "spent": (reply(Thought("Hm"), ending="truncated"), Fault.TRUNCATED),
    }
    hub = await start_hub(llm("filtered"), *(llm(name, keywords=[name]) for name in failures))
    faults = {}
    for name, (response, _) in failures.items():
        upstream.script(name, response)
        faults[name] = attempts(await ask(hub, name))[0][1]
    assert faults == {name: fault for name, (_, fault) in failures.items()}
    upstream.script("filtered", reply(ending="filtered"))
    assert (await ask(hub, agent="filtered")).outcome == "refused"


async def test_the_router_model_chooses(start_hub, upstream, settings, api):
    settings.HUB_ROUTER_MODEL, settings.HUB_ROUTER_THRESHOLD = "router", 1
    choice = {"reasoning": "It suits.", "agent": "echo", "confidence": 0.9, "parts": []}
    upstream.script("router", reply(Thought("Hm"), json.dumps(choice)))
    hub = await start_hub(python("echo", description="Repeats things"))
    for _ in range(2):
        assert (await ask(hub, "anything")).summary_fields().items() >= {"intent": "echo", "stage": "llm"}.items()


def test_doctor_tries_a_step_after_a_call(transactional_db, upstream, api):
    upstream.script("claude", reply(Thought("Hm"), CALC), reply("OK"))
    SERVICE.apply(Config.parse({"agents": [RESEARCH]}))
    call_command("doctor", as_json=True, stdout=(out := StringIO()))
    statuses = {check["name"]: check["status"] for check in json.loads(out.getvalue())["checks"]}
    assert (statuses["research"], len(upstream.calls("claude"))) == ("ok", 2)


def test_a_model_drafts_examples(transactional_db, upstream, settings, api):
    settings.HUB_AGENT_MODEL = "writer"
    upstream.script("writer", reply(Thought("Hm"), json.dumps({"examples": ["Pay now"], "near_misses": []})))
    SERVICE.apply(Config.parse({"agents": [llm("billing", description="Invoices and payments")]}))
    call_command("examples", "draft", "billing", stdout=StringIO(), stderr=StringIO())
    assert ["Pay now"] in [edit.added for edit in ExampleEdit.objects.all()]


@pytest.fixture(scope="module")
def served_on_each(tmp_path_factory, provider):
    """This real hub has a provider and an agent for each API, named after it."""
    hub = HubProcess(tmp_path_factory.mktemp("wires"), HUB_SECRET_WIRE="the-key")
    providers = [{"name": api, "api": api, "base_url": provider.url, "api_key": "${HUB_SECRET_WIRE}"} for api in APIS]
    agents = [llm(api, provider=api, accepts=["image/*", "application/pdf", "text/*"]) for api in APIS]
    try:
        hub.start("--init", hub.write({"providers": providers, "agents": agents})).populate({"main": {}})
        yield hub
    finally:
        hub.stop()


@pytest.mark.parametrize("agent", APIS)
def test_a_picture_a_pdf_and_a_text_reach_the_model_with_its_key(served_on_each, upstream, agent):
    pdf = b"%PDF-1.4 a page"
    files = [attached(), attached("a.pdf", "application/pdf", pdf), attached("a.csv", "text/csv", b"pears,12")]
    assert served_on_each.chat("", agent=agent, files=files)["response"] == f"{agent} speaking"
    (call,) = upstream.calls(agent)
    assert [each for each in (encoded(png()), encoded(pdf), "pears,12") if each not in json.dumps(call.body)] == []
    name, value = ("x-api-key", "the-key") if agent == "messages" else ("Authorization", "Bearer the-key")
    assert call.headers[name] == value


@pytest.mark.parametrize("agent", APIS)
def test_a_file_that_the_model_refuses_is_named_once_and_the_conversation_goes_on(served_on_each, upstream, agent):
    async def refuses_one(request):
        is_bad = encoded(png(1)) in await request.text()
        return await (error(400, "Could not process image") if is_bad else say("Seen"))(request)

    upstream.script(agent, refuses_one)
    files = [attached("good.png"), attached("bad.png", data=png(1))]
    first = served_on_each.chat("Look", agent=agent, files=files)
    assert [words in first["response"] for words in ("Seen", "bad.png", "good.png")] == [True, True, False]
    assert served_on_each.chat("Again", agent=agent, conversation=first["conversation"])["response"] == "Seen"
    assert encoded(png()) in json.dumps(upstream.calls(agent)[-1].body)
