"""The scripted provider is only a judge if the real SDKs can read it, and if it refuses what the providers would."""

import anthropic
import openai
import pytest
import requests
from anthropic.types import Message, RawMessageStreamEvent
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.upstream import reply
from tests.support.wires.base import Call, Reply, Thought, Tokens
from tests.support.wires.chat import Chat
from tests.support.wires.messages import Messages
from tests.support.wires.responses import Responses

PARTS = (Thought("Hm"), Thought(), "Let me see.", Call("add", {"a": 1}), Call("now"))
USER = {"role": "user", "content": "Hi"}
MARKED = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}
VERSION = {"anthropic-version": "2023-06-01"}


@pytest.mark.parametrize(
    ("wire", "whole_type", "event_type"),
    [
        (Chat, ChatCompletion, ChatCompletionChunk),
        (Responses, Response, ResponseStreamEvent),
        (Messages, Message, RawMessageStreamEvent),
    ],
    ids=["chat", "responses", "messages"],
)
def test_its_replies_have_the_sdks_types(wire, whole_type, event_type):
    events = TypeAdapter(event_type)
    for ending in ("finished", "truncated", "filtered"):
        whole = wire().whole(Reply(PARTS, Tokens(), ending), {"model": "m"})
        assert whole_type.model_validate(whole).model == "m"
        assert len([events.validate_python(event) for event in wire().events(whole)]) > len(PARTS)


def refusal(upstream, path, body, headers=VERSION):
    response = requests.post(f"{upstream.url}/{path}", json={"model": "m", **body}, headers=headers, timeout=30)
    assert response.status_code in (200, 400)
    return "" if response.ok else response.json()["error"]["message"]


def test_messages_refuses_what_anthropic_would(upstream):
    def refused(*messages, **more):
        return refusal(upstream, "messages", {"max_tokens": 9, "messages": messages, **more})

    def said(*blocks):
        return {"role": "assistant", "content": blocks}

    upstream.script("m", reply(Thought("Hm"), Call("add", {"a": 1})))
    client = anthropic.Anthropic(base_url=upstream.root, api_key="none")
    with client, client.messages.stream(model="m", max_tokens=9, messages=[USER]) as stream:
        thought, call = (block.to_dict(exclude_none=True) for block in stream.get_final_message().content)
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": "1"}]}

    assert refused(USER, said(thought, call), result) == ""
    assert "max_tokens: Field required" in refusal(upstream, "messages", {"messages": [USER]})
    assert "anthropic-version" in refusal(upstream, "messages", {"max_tokens": 9, "messages": [USER]}, headers={})
    assert "seed: Extra inputs" in refused(USER, seed=1)
    assert "messages.0.content.0.odd: Extra inputs" in refused(USER | {"content": [MARKED | {"odd": 1}]})
    assert "non-whitespace" in refused(USER | {"content": [MARKED | {"text": ""}]})
    assert "must end with a user" in refused(USER, said(MARKED))
    assert "Found 5" in refused(USER | {"content": [MARKED] * 5})
    assert "without `tool_result`" in refused(USER, said(thought, call), USER)
    assert "must be unique" in refused(USER, said(thought, call), result, said(thought, call), result)
    assert "Invalid `signature`" in refused(USER, said(thought | {"thinking": "Other"}, call), result)
    assert "must remain as they were" in refused(USER, said(call), result)


def test_responses_refuses_what_openai_would(upstream):
    def refused(*items, **more):
        return refusal(upstream, "responses", {"input": items, **more})

    upstream.script("m", reply(Thought("Hm"), Call("add", {"a": 1})))
    client = openai.OpenAI(base_url=upstream.url, api_key="none")
    with client, client.responses.stream(model="m", input="Hi", include=["reasoning.encrypted_content"]) as stream:
        thought, call = (item.to_dict(exclude_none=True) for item in stream.get_final_response().output)
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": "1"}

    assert refused(USER, thought, call, result) == ""
    assert "Unknown parameter: 'max_tokens'" in refused(USER, max_tokens=20)
    assert "tools.0" in refused(USER, tools=[{"type": "function", "function": {"name": "add"}}])
    assert "No tool output" in refused(USER, thought, call)
    assert "Duplicate" in refused(USER, thought, call, result, call, result)
    assert "could not be verified" in refused(USER, thought | {"encrypted_content": "Other"}, call, result)
    assert "required 'reasoning' item" in refused(USER, call, result)
    assert "required following item" in refused(USER, thought, USER)


def test_chat_completions_take_known_extensions_and_nothing_else(upstream):
    def refused(*messages, **more):
        return refusal(upstream, "chat/completions", {"messages": messages, **more})

    call = {"id": "1", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    assert refused(USER | {"content": [MARKED]}, top_k=5) == ""
    assert "max_output_tokens: Extra inputs" in refused(USER, max_output_tokens=20)
    assert "did not have response" in refused(USER, {"role": "assistant", "tool_calls": [call]}, USER)
