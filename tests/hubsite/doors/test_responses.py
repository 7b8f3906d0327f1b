import json
import uuid

import openai
import pytest
from pydantic import BaseModel

from tests.support.files import data_url, files_sent_to, png
from tests.support.responses_client import WEATHER, assistant, checked_events, post, respond, user
from tests.support.upstream import delta, say, stream

either_way = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.keys["main"], max_retries=0)


def text_part(text, kind="input_text"):
    return {"type": kind, "text": text}


def test_auto_routes_and_everything_reaches_the_agent(server, client, provider):
    items = [
        {"role": "developer", "content": [text_part("No rhymes.")]},
        {"type": "message", **user("Hello")},
        {"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]},
        {"type": "item_reference", "id": "rs_2"},
        {"type": "tool_search_call", "arguments": {"query": "rain"}},
        {"id": "msg_1", "status": "completed", **assistant([text_part("Hi", "output_text")])},
        user([text_part("Write a poem"), text_part("about rain")]),
    ]
    raw = client.responses.with_raw_response.create(
        model="auto", instructions="Be terse.", input=items, max_output_tokens=50, reasoning={"effort": "low"}
    )
    reply = raw.parse()
    assert (reply.output_text, reply.model, reply.usage.total_tokens) == ("poet speaking", "poet", 18)
    assert (raw.headers["x-hub-agent"], raw.headers.get("x-hub-ignored")) == ("poet", None)
    sent = provider.calls("poet")[0].body
    system = {"role": "system", "content": "Be terse.\n\nNo rhymes."}
    assert sent["messages"] == [system, user("Hello"), assistant("Hi"), user("Write a poem\nabout rain")]
    assert (sent["max_tokens"], sent["reasoning_effort"]) == (50, "low")
    assert server.get(f"/api/decisions/{raw.headers['x-hub-decision']}", "admin").json()["door"] == "responses"


def test_a_stream_has_every_event_in_order(server, provider):
    provider.script("poet", say("Roses", " are"))
    received = checked_events(post(server, "hi", "poet", stream=True))
    assert [event.type.removeprefix("response.") for event in received] == [
        *("created", "in_progress", "output_item.added", "content_part.added"),
        *("output_text.delta", "output_text.delta", "output_text.done"),
        *("content_part.done", "output_item.done", "completed"),
    ]
    assert (received[0].response.id, received[-1].response.output_text) == (received[-1].response.id, "Roses are")


@either_way
def test_typed_output_is_asked_for_and_parsed(client, provider, streamed):
    class Sum(BaseModel):
        total: int

    provider.script("maths", say('{"total"', ": 3}"))
    if streamed:
        with client.responses.stream(model="maths", input="1 + 2", text_format=Sum) as events:
            reply = events.get_final_response()
    else:
        reply = client.responses.parse(model="maths", input="1 + 2", text_format=Sum)
    assert (reply.output_parsed, reply.text.format.type) == (Sum(total=3), "json_schema")
    asked = provider.calls("maths")[0].body["response_format"]["json_schema"]
    assert (asked["name"], asked["strict"], asked["schema"]["required"]) == ("Sum", True, ["total"])


@either_way
def test_a_model_that_ran_out_leaves_the_response_incomplete(server, provider, streamed):
    provider.script("poet", stream(delta("Roses"), delta(" are", "length")))
    reply = respond(server, "hi", "poet", stream=streamed)
    assert (reply.status, reply.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert reply.output_text == "Roses are"


def test_a_stream_that_is_cut_off_ends_as_failed(server, provider):
    provider.script("poet", stream(delta("Half")))
    last = checked_events(post(server, "hi", "poet", stream=True))[-1]
    assert (last.type, last.response.output_text) == ("response.failed", "Half")
    assert "cut off" in last.response.error.message


def test_pictures_and_files_reach_the_agent_and_come_back(server, provider):
    respond(server, [user([text_part("look"), {"type": "input_image", "image_url": data_url(png())}])], "eyes")
    assert len(files_sent_to(provider.calls("eyes")[0])) == 1
    notes = {"type": "input_file", "filename": "notes.txt", "file_data": data_url(b"milk", "text/plain")}
    reply = respond(server, [user([notes])], "mirror")
    assert server.get(reply.files[0]["url"]).content == b"milk"
    assert reply.files[0]["url"] in reply.output_text


@either_way
def test_what_has_no_effect_is_named_as_the_caller_spelt_it(server, streamed):
    fields = {"tools": [{"type": "web_search"}], "truncation": "auto", "include": [], "background": False}
    fields |= {"max_output_tokens": 20, "reasoning": {"summary": "auto"}, "text": {"verbosity": "low"}}
    ignored = post(server, "hi", "echo", stream=streamed, **fields).headers["X-Hub-Ignored"]
    assert ignored == "truncation, reasoning.summary, text.verbosity, web_search, max_output_tokens"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"background": True}, "background: is not supported"),
        ({"conversation": "conv_1"}, "previous_response_id"),
        ({"prompt": {"id": "pmpt_1"}}, "no stored prompts"),
        ({"include": ["message.output_text.logprobs"]}, "logprobs"),
        ({"tools": [{"type": "web_search"}], "tool_choice": {"type": "web_search"}}, "tool_choice"),
        ({"tools": [WEATHER], "tool_choice": {"type": "function", "name": "wether"}}, "did you mean"),
        ({"text": {"format": {"type": "json_schema", "name": "x"}}}, "needs a `schema`"),
        ({"instructions": "\x00"}, "instructions: .*NUL"),
        ({"input": None}, "input"),
        ({"input": []}, "input"),
        ({"input": [7]}, "input"),
        ({"input": " "}, "is empty"),
        ({"input": [{"content": "hi"}]}, "needs a role"),
        ({"input": [assistant("hi")]}, "must be from the user"),
        ({"input": [user("hi"), {"type": "computer_call_output"}]}, '"computer_call_output" is not supported'),
        ({"input": [user("hi"), {"type": "function_call_output", "call_id": "c", "output": ""}]}, "no call before"),
        ({"input": [user([{"type": "input_audio"}])]}, '"input_audio" is not supported'),
        ({"input": [user([{"type": "input_image", "file_id": "file-1"}])]}, "input_image part has no data"),
        ({"input": [user([{"type": "input_file", "file_url": "https://example.com/a"}])]}, "fetches none"),
        ({"input": [user([text_part("a")] * 10_001)]}, "content parts"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, fields, message):
    with pytest.raises(openai.BadRequestError, match=message):
        client.responses.create(**{"model": "auto", "input": "hi"} | fields)


def test_only_files_may_make_a_body_large(server):
    notes = {"type": "input_file", "filename": "notes.txt", "file_data": data_url(b"a" * 3_000_000, "text/plain")}
    assert post(server, [user([notes])], "mirror").status_code == 200
    assert post(server, "hi", "echo", instructions="a" * 4_000_000).status_code == 413


def test_of_a_long_history_the_newest_items_are_read(server):
    history = [(user, assistant)[number % 2](str(number)) for number in range(1200)]
    recalled = json.loads(respond(server, [*history, user("and?")], "recall").output_text)
    assert (recalled[0], recalled[-1]) == (["user", "202"], ["assistant", "1199"])


@either_way
def test_a_repeat_gets_the_first_response_although_the_conversation_has_moved_on(server, provider, streamed):
    first, headers = respond(server, "one", "poet"), {"Idempotency-Key": uuid.uuid4().hex}
    once, again = (respond(server, "two", "poet", after=first, headers=headers, stream=streamed) for _ in range(2))
    assert (once, len(provider.calls("poet"))) == (again, 2)


@pytest.mark.parametrize(
    "asked",
    [
        "POST /v1/messages",
        "POST /v1/v1/messages",
        "POST /v1/embeddings",
        "GET /v1/responses/resp_1",
        "GET /.well-known/agent-card.json",
        "GET /.well-known/agent.json",
        "POST /message:send",
        "POST /a2a",
    ],
)
def test_a_protocol_that_is_not_served_is_told_what_is(server, asked):
    reply = server.request(*asked.split(), key=None)
    assert reply.status_code == 404
    assert all(path in reply.json()["error"]["message"] for path in ("/v1/responses", "/v1/chat/completions", "/mcp"))
