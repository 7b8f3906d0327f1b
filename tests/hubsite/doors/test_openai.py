import json
import uuid

import openai
import pytest

from tests.support.dialects import Claude
from tests.support.upstream import delta, stream

MODEL = "~anthropic/claude-sonnet-latest"


@pytest.fixture
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.keys["main"], max_retries=1)


def user(text):
    return {"role": "user", "content": text}


def create(client, *messages, model="auto", **options):
    return client.chat.completions.with_raw_response.create(model=model, messages=messages, **options)


def test_auto_routes_and_everything_reaches_the_agent(client, provider):
    parts = [{"type": "text", "text": "Write a poem"}, {"type": "text", "text": "about rain"}]
    history = [{"role": "system", "content": "Be terse."}, user("Hello"), {"role": "assistant", "content": "Hi"}]
    raw = create(client, *history, user(parts), temperature=0.2, max_tokens=50, user="unasked", logit_bias={"1": 1})
    reply = raw.parse()
    assert (reply.choices[0].message.content, reply.model, reply.usage.total_tokens) == ("poet speaking", "poet", 18)
    assert (raw.headers["x-hub-agent"], raw.headers["x-hub-ignored"]) == ("poet", "logit_bias")
    assert reply.id.endswith(raw.headers["x-hub-decision"])
    sent = provider.calls("poet")[0].body
    assert sent["messages"] == [*history, user("Write a poem\nabout rain")]
    assert (sent["temperature"], sent["max_tokens"], "logit_bias" in sent) == (0.2, 50, False)


def test_a_stream_has_usage_and_says_when_the_model_ran_out(client, provider):
    provider.script("poet", stream(delta("Roses"), delta(" are", "length"), {"usage": {"completion_tokens": 2}}))
    with client.chat.completions.stream(
        model="poet", messages=[user("hi")], stream_options={"include_usage": True}
    ) as chunks:
        assert list(chunks)
        done = chunks.current_completion_snapshot
    assert (done.choices[0].message.content, done.choices[0].finish_reason, done.usage.total_tokens) == (
        "Roses are",
        "length",
        2,
    )


def test_usage_says_how_much_of_the_input_was_cached(client, provider):
    usage = {"prompt_tokens": 100, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 80}}
    provider.script("poet", stream(delta("Roses", "stop"), {"usage": usage}))
    used = create(client, user("hi"), model="poet").parse().usage
    assert (used.prompt_tokens, used.prompt_tokens_details.cached_tokens) == (100, 80)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_cut_reply_raises_and_is_not_retried(client, provider, streamed):
    provider.script("poet", stream(delta("Half")))
    with pytest.raises(openai.APIError, match="cut off"):
        list(create(client, user("hi"), model="poet", stream=streamed).parse())
    assert len(provider.calls("poet")) == 1


def test_a_follow_up_stays_although_the_protocol_is_stateless(client):
    opening = user(f"no routing would find this {uuid.uuid4()}")
    first = create(client, opening, model="maths")
    history = [opening, {"role": "assistant", "content": first.parse().choices[0].message.content}]
    second, branch = (create(client, *history, user("again")) for _ in range(2))
    assert [each.headers["x-hub-agent"] for each in (second, branch)] == ["maths", "maths"]
    same = [each.headers["x-hub-conversation"] == first.headers["x-hub-conversation"] for each in (second, branch)]
    assert same == [True, False]


def test_a_history_that_the_hub_never_saw_is_routed_afresh_to_find_the_last_agent(client):
    history = [user("Compose a sonnet"), {"role": "assistant", "content": "Written elsewhere."}]
    assert create(client, *history, user("shorter")).headers["x-hub-agent"] == "poet"


def test_with_a_conversation_header_the_hub_remembers(client):
    headers = {"X-Hub-Conversation": uuid.uuid4().hex}
    create(client, user("one"), model="echo", extra_headers=headers)
    recalled = create(client, user("two"), model="recall", extra_headers=headers).parse().choices[0].message.content
    assert json.loads(recalled) == [["user", "one"], ["assistant", "echo: one"]]


def test_open_webuis_list_of_attachments_is_no_part_of_the_message(server):
    listed = '<attached_files>\n<file type="file" id="d2f0" name="parrot.pdf"/>\n</attached_files>\n\n'
    reply = server.post("/v1/chat/completions", {"messages": [user(f"{listed}echo this")]}).json()
    assert reply["choices"][0]["message"]["content"] == "echo: echo this"


def test_open_webuis_requests_are_accepted_and_its_chores_are_not_routed(server, provider):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.keys["sidecar"])
    headers = {"X-OpenWebUI-User-Email": "teammate@example.com", "X-OpenWebUI-Chat-Id": (chat := uuid.uuid4().hex)}
    tools = [{"type": "function", "function": {"name": "web_search"}}]
    assert create(client, user("Compose a sonnet"), tools=tools, extra_headers=headers).headers["x-hub-agent"] == "poet"
    create(client, user("Title this: Compose a sonnet"), model="task", extra_headers=headers)
    create(client, user("Tag this: Compose a sonnet"), extra_headers=headers | {"X-OpenWebUI-Task": "tags"})
    assert len(provider.calls(MODEL)) == 2
    assert server.query('select "user", agent from routing_decision where conversation = ?', chat) == [
        ("teammate@example.com", "poet")
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 2}, "n: this value"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"temperature": 9}, "temperature: must be less"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "assistant", "content": "hi"}]}, "must be from the user"),
        ({"messages": [user([{"type": "image_url", "image_url": {"url": "x"}}])]}, "image_url"),
        ({"messages": [{"role": "system", "content": "\x00"}, user("hi")]}, "NUL"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, options, message):
    with pytest.raises(openai.BadRequestError, match=message):
        client.chat.completions.create(**{"model": "auto", "messages": [user("hi")]} | options)


def test_models_are_those_that_the_key_may_use(server, client):
    assert {"auto", "task", "poet", "workers"} <= {model.id for model in client.models.list()}
    narrow = client.with_options(api_key=server.keys["narrow"])
    assert [model.id for model in narrow.models.list()] == ["auto", "echo", "alone", "fallback"]
    with pytest.raises(openai.NotFoundError) as raised:
        create(client, user("hi"), model="gpt-4")
    assert raised.value.code == "model_not_found"


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("model", "ignored"), [("maths", "temperature"), ("poet", None), ("echo", "temperature")])
def test_a_dropped_parameter_is_named(server, provider, streamed, model, ignored):
    provider.script("maths", Claude())
    body = {"model": model, "messages": [{"role": "user", "content": "hi"}], "temperature": 0.3, "stream": streamed}
    assert server.post("/v1/chat/completions", body).headers.get("X-Hub-Ignored") == ignored
