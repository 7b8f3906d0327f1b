import json

import pytest

from agents.base import Message
from agents.kinds.llm.span_content import provider_name
from routing.request.events import Admitted
from tests.support import eventually
from tests.support.hubs import DOOR, llm, request
from tests.support.upstream import call_tools, delta, error, say, stream

CARD = "4242 4242 4242 4242"
MASKED = "[card ending 4242]"


@pytest.fixture(autouse=True)
def capturing(monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")


def named(spans, name):
    return sorted((span for span in spans() if span.name == name), key=lambda span: span.start_time)


def content(span, name):
    return json.loads(span.attributes[f"gen_ai.{name}"])


def exported(spans):
    return "".join(span.to_json() for span in spans())


async def test_spans_have_what_the_model_and_the_tool_were_given_masked(start_hub, upstream, tell, spans, sent):
    upstream.script("assistant", call_tools(("mail", {"to": "shop", "body": f"Card:\n{CARD}"})), say("Paid."))
    agent = llm("assistant", prompt="Be kind.", tools=["mail"], unmasked=["cards"], parameters={"temperature": 0.5})
    hub = await start_hub(agent, policies=[{"name": "free", "tool": "mail", "effect": "allow"}])
    await tell(hub, "assistant", f"Pay with {CARD}")

    (first, second), (tool,) = named(spans, "chat assistant"), named(spans, "execute_tool mail")
    assert CARD in str(upstream.calls("assistant")[0].body)
    assert CARD not in exported(spans)
    assert content(first, "system_instructions") == [{"type": "text", "content": "Be kind."}]
    assert content(first, "input.messages") == [
        {"role": "user", "parts": [{"type": "text", "content": f"Pay with {MASKED}"}]}
    ]
    assert [content(span, "output.messages")[0]["finish_reason"] for span in (first, second)] == ["tool_call", "stop"]
    kinds = [message["parts"][0]["type"] for message in content(second, "input.messages")]
    assert kinds == ["text", "tool_call", "tool_call_response"]
    assert (first.attributes["gen_ai.provider.name"], first.attributes["gen_ai.request.temperature"]) == ("openai", 0.5)
    assert content(tool, "tool.call.arguments") == {"to": "shop", "body": f"Card:\n{MASKED}"}
    assert content(tool, "tool.call.result") == content(second, "input.messages")[-1]["parts"][0]["response"]
    assert first.end_time <= tool.start_time <= tool.end_time <= second.start_time


@pytest.mark.parametrize("way", ["hand_over", "consult"])
async def test_a_request_that_becomes_unlogged_leaves_no_text_on_its_earlier_spans(
    start_hub, upstream, tell, spans, way
):
    to_counsel = {"agent": "counsel"} | ({"question": "A secret?"} if way == "consult" else {})
    upstream.script("assistant", call_tools(("my_leave", {})), call_tools((way, to_counsel)), say("A secret."))
    assistant = llm("assistant", tools=["my_leave"], hands_over_to=["counsel"], consults=["counsel"])
    await tell(await start_hub(assistant, llm("counsel", log_text=False)), "assistant", "A secret")
    assert {"chat assistant", "execute_tool my_leave", "chat counsel"} <= {span.name for span in spans()}
    assert "secret" not in exported(spans)
    assert "gen_ai.tool.call.result" not in exported(spans)


async def test_a_history_that_may_be_unlogged_is_on_no_span(start_hub, upstream, tell, spans):
    hub = await start_hub(llm("assistant"), llm("counsel", log_text=False))
    history = [Message("user", "A secret"), Message("assistant", "Noted")]
    await tell(hub, "assistant", "Go on", history=history, conversation="")
    assert content(named(spans, "chat assistant")[0], "output.messages")
    assert "secret" not in exported(spans)


async def test_the_spans_of_a_failed_and_of_a_stopped_call_end_with_what_there_was(start_hub, upstream, spans):
    upstream.script("first", error(500))
    upstream.script("second", stream(delta("So far"), 30))
    hub = await start_hub(llm("first", stand_in="second"), llm("second"))
    async with hub.handle(request("Hi", agent="first")) as events:
        admitted = await anext(events)
        assert isinstance(admitted, Admitted)
        await eventually(lambda: admitted.draft.response)
    (failed,), (stopped,) = named(spans, "chat first"), named(spans, "chat second")
    assert content(failed, "input.messages")
    assert "gen_ai.output.messages" not in failed.attributes
    (output,) = content(stopped, "output.messages")
    assert (output["parts"][0]["content"], output["finish_reason"]) == ("So far", "error")


@pytest.mark.parametrize("is_logged", [True, False])
async def test_a_call_outside_any_request_goes_by_its_own_marks(start_hub, tell, spans, settings, is_logged):
    settings.HUB_LOG_TEXT = is_logged
    hub = await start_hub()
    await hub.call_tool(tell.access, "read_inbox", {}, DOOR)
    assert ("gen_ai.tool.call.result" in named(spans, "execute_tool read_inbox")[0].attributes) == is_logged


@pytest.mark.parametrize(
    ("url", "api", "name"),
    [
        ("https://api.openai.com/v1", "responses", "openai"),
        ("https://ours.openai.azure.com/openai/v1", "chat", "azure.ai.openai"),
        ("https://openrouter.ai/api/v1", "messages", "openrouter"),
        ("http://localhost:4000", "messages", "anthropic"),
    ],
)
def test_a_provider_has_the_conventions_name(url, api, name):
    assert provider_name(url, api) == name
