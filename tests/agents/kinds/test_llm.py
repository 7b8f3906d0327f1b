import threading
from email.utils import formatdate
from time import time

import pytest

from agents import Refusal, Turn
from agents.base import Message
from agents.config.spec import AgentSpec, ProviderSpec
from agents.errors import AgentError, Fault, Unconfigured
from agents.kinds.llm.agent import LLMAgent
from agents.kinds.llm.provider import endpoint
from agents.net import outbound
from tests.support.upstream import DROP, USAGE, delta, error, say, stream, whole

pytestmark = pytest.mark.usefixtures("resources")


async def reply(turn=None, provider=None):
    agent = LLMAgent(AgentSpec(name="a", kind="llm", model="m", prompt="Be brief."), provider)
    return "".join([piece async for piece in agent.reply(turn or Turn("hi"))])


async def test_it_sends_the_prompt_and_history_and_records_usage(upstream):
    upstream.script("m", say(b": OPENROUTER PROCESSING\n\n", "Hel", "lo"))
    turn = Turn("and now?", [Message("user", "before"), Message("assistant", "earlier", "other")])
    assert await reply(turn) == "Hello"
    assert [(each["role"], each["content"]) for each in upstream.calls("m")[0].body["messages"]] == [
        ("system", "Be brief."),
        ("user", "before"),
        ("assistant", "earlier"),
        ("user", "and now?"),
    ]
    assert upstream.calls("m")[0].body["stream_options"] == {"include_usage": True}
    assert (turn.usage.input_tokens, turn.usage.output_tokens, turn.usage.cost) == (11, 7, 0.002)


async def test_events_may_use_crlf_and_arrive_a_byte_at_a_time(upstream):
    raw = 'data:{"choices":[{"delta":{"content":"é\u2028🙂"},"finish_reason":"stop"}]}\r\n\r\ndata: [DONE]\r\n\r\n'
    upstream.script("m", stream(*[step for byte in raw.encode() for step in (bytes([byte]), 0.0005)]))
    assert await reply() == "é\u2028🙂"


async def test_a_server_that_ignores_stream_is_understood(upstream):
    upstream.script("m", whole({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}], "usage": USAGE}))
    assert await reply() == "Hi"


async def test_a_connection_lost_after_the_finish_loses_nothing(upstream):
    upstream.script("m", stream(delta("Whole", "stop"), heard := threading.Event(), DROP))
    pieces = []
    async for piece in LLMAgent(AgentSpec(name="a", kind="llm", model="m"), None).reply(Turn("hi")):
        pieces.append(piece)
        heard.set()
    assert "".join(pieces) == "Whole"


async def test_a_kept_connection_that_the_server_has_closed_is_no_failure(upstream):
    async def hang_up(request):
        request.transport.close()
        return await say()(request)

    upstream.script(
        "m", whole({"choices": [{"message": {"content": "One"}, "finish_reason": "stop"}]}), hang_up, say("Two")
    )
    assert [await reply(), await reply()] == ["One", "Two"]


FAULTS = {
    "500": (error(500), Fault.UPSTREAM),
    "500 that mentions moderation": (error(500, "the moderation service is down"), Fault.UPSTREAM),
    "html from a proxy": (whole("<h1>Bad gateway</h1>", 502), Fault.UPSTREAM),
    "html under 200": (whole("<h1>Welcome</h1>"), Fault.BAD_REPLY),
    "redirect": (whole("", 307, {"Location": "/v1/chat/completions"}), Fault.UPSTREAM),
    "401": (error(401), Fault.CREDENTIALS),
    "403 about the key": (whole({"error": {"message": "Invalid API key", "code": "denied"}}, 403), Fault.CREDENTIALS),
    "402": (error(402), Fault.NO_CREDIT),
    "no quota": (whole({"error": {"message": "x", "code": "insufficient_quota"}}, 429), Fault.NO_CREDIT),
    "429": (error(429), Fault.RATE_LIMIT),
    "too long": (error(400, error_type="context_length_exceeded"), Fault.TOO_LONG),
    "too long at llama.cpp": (
        whole({"error": {"code": 400, "type": "exceed_context_size_error"}}, 400),
        Fault.TOO_LONG,
    ),
    "too long in the raw error": (error(400, "Provider error", raw="Input is too long"), Fault.TOO_LONG),
    "400 in unknown words": (error(400), Fault.REJECTED),
    "403 about the account": (error(403, "Your account has been flagged and suspended"), Fault.CREDENTIALS),
    "out of tokens": (stream(delta("a", "length")), Fault.TRUNCATED),
    "200 with only an error": (whole({"error": {"code": 402, "message": "x"}}), Fault.NO_CREDIT),
    "200 with an error string": (whole({"error": "overloaded"}), Fault.UPSTREAM),
    "error beside partial content": (
        whole({"choices": [{"message": {"content": "part"}, "error": {"code": 502, "message": "x"}}]}),
        Fault.UPSTREAM,
    ),
    "error chunk": (stream(delta("a"), delta(finish_reason="error") | {"error": {"code": 502}}), Fault.UPSTREAM),
    "finish_reason error": (stream(delta("a"), delta(finish_reason="error")), Fault.UPSTREAM),
    "no finish_reason": (stream(delta("a")), Fault.BAD_REPLY),
    "only an empty finish_reason": (stream(delta("a", "")), Fault.BAD_REPLY),
    "null as text": (stream(delta("a", "null")), Fault.BAD_REPLY),
    "200 with no choices": (whole({"status": "ok"}), Fault.BAD_REPLY),
    "error event": (stream(delta("a"), b'event: error\ndata: {"message": "x"}\n\n'), Fault.UPSTREAM),
    "broken json": (stream(b"data: {nope\n\n"), Fault.BAD_REPLY),
    "wrong shape": (stream({"choices": "none"}), Fault.BAD_REPLY),
    "endless event": (stream(b"data: " + b"x" * (outbound.MAX_BYTES + 1)), Fault.BAD_REPLY),
    "dropped connection": (stream(delta("a"), DROP), Fault.CONNECTION),
}


@pytest.mark.parametrize(("response", "fault"), FAULTS.values(), ids=FAULTS)
async def test_each_failure_has_its_fault(upstream, response, fault):
    upstream.script("m", response)
    with pytest.raises(AgentError) as raised:
        await reply()
    assert raised.value.fault is fault
    assert len(upstream.calls("m")) == 1


@pytest.mark.parametrize(
    "response",
    [
        error(403, reasons=["violence"]),
        error(403),
        error(400, error_type="content_policy_violation"),
        stream({"error": {"code": 502, "message": "upstream detail", "metadata": {"error_type": "refusal"}}}),
        stream(delta(finish_reason="content_filter")),
        stream(delta(refusal="upstream detail")),
    ],
)
async def test_moderation_is_a_refusal_that_does_not_quote_the_upstream(upstream, response):
    upstream.script("m", response)
    with pytest.raises(Refusal) as raised:
        await reply()
    assert "upstream detail" not in str(raised.value)


@pytest.mark.parametrize("as_date", [False, True])
async def test_retry_after_is_read(upstream, as_date):
    upstream.script("m", error(503, headers={"Retry-After": formatdate(time() + 90, usegmt=True) if as_date else "90"}))
    with pytest.raises(AgentError) as raised:
        await reply()
    assert 80 < raised.value.retry_after <= 90


async def test_history_that_overflows_the_model_is_halved_until_it_fits(upstream):
    too_long = error(400, error_type="context_length_exceeded")
    upstream.script("m", too_long, too_long, say("fits"))
    history = [Message(role, str(number)) for number in range(4) for role in ("user", "assistant")]
    assert await reply(Turn("now", history)) == "fits"
    assert [len(call.body["messages"]) for call in upstream.calls("m")] == [10, 6, 4]


def test_without_a_key_the_default_provider_is_unconfigured():
    with pytest.raises(Unconfigured, match="OPENROUTER_API_KEY"):
        endpoint(None)


async def test_the_openrouter_key_goes_only_to_openrouter(settings, upstream):
    settings.OPENROUTER_API_KEY = "sk-or-private"
    await reply()
    await reply(provider=ProviderSpec(name="own", base_url=upstream.url))
    assert [call.headers.get("Authorization") for call in upstream.calls("m")] == [None, None]
    settings.HUB_LLM_BASE_URL = "https://openrouter.ai/api/v1/"
    assert endpoint(None).headers == {"Authorization": "Bearer sk-or-private"}


async def test_a_provider_takes_its_secrets_from_the_environment(upstream, monkeypatch):
    provider = ProviderSpec(name="own", base_url=upstream.url, api_key="${HUB_SECRET_OWN}", headers={"X-Team": "a"})
    with pytest.raises(Unconfigured, match="HUB_SECRET_OWN"):
        await reply(provider=provider)
    monkeypatch.setenv("HUB_SECRET_OWN", "s3cret")
    await reply(provider=provider)
    assert upstream.calls("m")[0].headers.items() >= {"Authorization": "Bearer s3cret", "X-Team": "a"}.items()
