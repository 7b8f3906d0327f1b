"""Whatever a provider or an A2A agent sends, the result is text or a fault with a name."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.agents.kinds.test_a2a_dialects import artifact, card, legacy_artifact, legacy_status, piece, status, task
from tests.agents.kinds.test_llm import reply
from tests.support.committee import STURDY
from tests.support.dialects import DONE
from tests.support.fuzz import damaged
from tests.support.hubs import ask, llm, logged, python
from tests.support.upstream import USAGE, delta, say, stream

CHUNKS = [
    delta("Hello"),
    delta([{"type": "text", "text": "Hi"}, {"type": "thinking", "thinking": "hm"}], "stop"),
    delta(reasoning="hm", reasoning_details=[{"type": "reasoning.text", "text": "hm", "index": 0}]),
    delta(thinking_blocks=[{"type": "thinking", "thinking": "hm", "signature": "s"}], extra_content={"a": {}}),
    delta(tool_calls=[{"index": 0, "id": "a", "function": {"name": "find", "arguments": "{}"}}]),
    delta(images=[{"image_url": {"url": "data:image/png;base64,AAAA"}}]),
    {"choices": [], "usage": USAGE | {"completion_tokens_details": {"reasoning_tokens": 3}}},
    {"error": {"code": 400, "message": "no", "param": "seed", "metadata": {"raw": "why"}}},
]
EVENTS = [
    piece("Sun"),
    artifact("Sunny."),
    status("WORKING", "Looking"),
    status("INPUT_REQUIRED", "Where?"),
    task(a="Sunny.", b="Warm."),
    legacy_status("completed", "Done"),
    legacy_artifact({"kind": "file", "file": {"name": "a", "bytes": "AAAA"}}, {"kind": "data", "data": {"a": 1}}),
    {"result": {"message": {"parts": [{"text": "Hi"}], "metadata": {"usage": {"input_tokens": 1}}}}},
    {"error": {"code": -32001, "message": "no"}},
]
sharing_a_server = settings(max_examples=150, suppress_health_check=list(HealthCheck))


@sharing_a_server
@given(st.lists(st.text("ab \u00e9\U0001f99c\n", min_size=1), min_size=1, max_size=4), st.data())
async def test_a_stream_reads_the_same_however_its_bytes_are_cut(upstream, pieces, data):
    pieces = ["Say", *pieces]
    line_end = data.draw(st.sampled_from(["\n", "\r\n", "\r"]))
    lines = [f"data: {json.dumps(delta(each), ensure_ascii=False)}" for each in pieces] + [": ping", "data: [DONE]"]
    whole = "".join(line + 2 * line_end for line in lines).encode()
    cuts = sorted(data.draw(st.sets(st.integers(1, len(whole) - 1), max_size=4)))
    writes = [whole[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    upstream.script("m", stream(*(step for each in writes for step in (each, 0.001))))
    assert await reply() == "".join(pieces)


@pytest.fixture
async def hub(start_hub, upstream):
    upstream.script("GET far", card(f"{upstream.root}/far"))
    covered = {"stand_in": "echo", "breaker": STURDY}
    far = {"name": "far", "kind": "a2a", "url": f"{upstream.root}/far", **covered}
    return await start_hub(llm("model", tools=["find"], **covered), far, python("echo"))


async def assert_handled(hub, agent):
    decision = await logged(await ask(hub, agent=agent))
    assert decision.parts[0].attempts[0].result not in ("crash", "timeout")


@sharing_a_server
@given(st.lists(damaged(CHUNKS), max_size=4))
async def test_no_stream_of_a_model_crashes_the_hub(hub, upstream, chunks):
    upstream.script("model", stream(*map(as_event, chunks), DONE), say("Done"))
    await assert_handled(hub, "model")


@sharing_a_server
@given(st.lists(damaged(EVENTS), max_size=4))
async def test_no_stream_of_an_a2a_agent_crashes_the_hub(hub, upstream, events):
    upstream.script("far", stream(*map(as_event, events)))
    await assert_handled(hub, "far")


def as_event(value):
    return f"data: {json.dumps(value)}\n\n".encode()
