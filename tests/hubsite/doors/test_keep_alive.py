"""Slow replies through every door that streams."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from hubsite.http import keep_alive
from hubsite.http.context import HttpContext
from tests.agents.kinds.test_a2a_dialects import artifact, card, status
from tests.hubsite.doors.test_mcp import connected
from tests.support.hubs import llm
from tests.support.process import HubProcess, events
from tests.support.upstream import delta, stream

STREAMS = {
    "/api/chat": lambda agent: {"message": "hi", "agent": agent, "stream": True},
    "/v1/chat/completions": lambda agent: {
        "model": agent,
        "messages": [{"role": "user", "content": "hi"}],
        "stream": True,
    },
    "/v1/responses": lambda agent: {"model": agent, "input": "hi", "stream": True},
    "/agent/{}/chat?stream=true": lambda agent: {"message": "hi"},
}


@pytest.fixture(scope="module")
def hub(tmp_path_factory, provider):
    hub = HubProcess(tmp_path_factory.mktemp("slow"), HUB_LLM_BASE_URL=provider.url)
    sturdy = {"breaker": {"failures": 1000}}
    remote = [
        {"name": name, "kind": "a2a", "url": f"{provider.root}/{name}", "side_effects": False, **sturdy}
        for name in ("far", "late")
    ]
    hub.run("apply", hub.write({"agents": [*remote, llm("slow", **sturdy)]}))
    hub.start().populate({"main": {}})
    yield hub
    hub.stop()


@pytest.fixture(autouse=True)
def cards(provider):
    provider.reset()
    for name in ("far", "late"):
        provider.script(f"GET {name}", card(f"{provider.root}/{name}"))


def open_stream(hub, path, agent, **headers):
    return hub.post(path.format(agent), STREAMS[path](agent), headers=headers, stream=True)


def test_every_quiet_stream_begins_within_15_s_and_ends_as_its_client_expects(hub, provider):
    go_on = threading.Event()
    provider.script("slow", stream(15.0, delta("Done.", "stop")))
    provider.script("late", stream(15.0, status("FAILED")))
    provider.script("far", stream(go_on, artifact("Done."), status()))
    client = openai.OpenAI(base_url=f"{hub.url}/v1", api_key=hub.keys["main"], timeout=14.5, max_retries=0)

    def raw(path, agent, **headers):
        began = time.monotonic()
        response = open_stream(hub, path, agent, **headers)
        assert (response.status_code, time.monotonic() - began < 15) == (200, True)
        assert ": keep-alive\n\n" in response.text
        return response.text

    def completion(agent):
        with client.chat.completions.stream(model=agent, messages=[{"role": "user", "content": "hi"}]) as chunks:
            return chunks.get_final_completion().choices[0].message.content

    def response():
        with client.responses.stream(model="slow", input="hi") as chunks:
            return chunks.get_final_response().output_text

    with ThreadPoolExecutor(16) as pool:
        keyed = {path: pool.submit(raw, path, "slow", **{"Idempotency-Key": path}) for path in STREAMS}
        through_client = [pool.submit(completion, "slow"), pool.submit(response)]
        failing = pool.submit(completion, "late")
        failed_response = pool.submit(raw, "/v1/responses", "late", **{"Idempotency-Key": "late"})
        in_one_conversation = [pool.submit(raw, "/agent/{}/chat?stream=true", "far") for _ in range(2)]
        assert [each.result() for each in through_client] == ["Done.", "Done."]
        go_on.set()

    assert all("Done." in each.result() for each in in_one_conversation)
    with pytest.raises(openai.APIError, match="late can't answer"):
        failing.result()
    assert "event: response.failed" in failed_response.result()
    provider.script("late", stream(artifact("Done."), status()))
    assert "Done." in open_stream(hub, "/v1/responses", "late", **{"Idempotency-Key": "late"}).text
    for path, first in keyed.items():
        again = open_stream(hub, path, "slow", **{"Idempotency-Key": path})
        assert again.headers["Idempotent-Replayed"] == "true"
        assert again.text == first.result().replace(": keep-alive\n\n", "")


@pytest.mark.parametrize("path", STREAMS)
def test_a_named_agent_that_fails_quickly_gets_its_status_even_after_a_note(hub, provider, path):
    provider.script("far", stream(status("WORKING", "Starting"), status("FAILED")))
    assert open_stream(hub, path, "far").status_code == 503


def test_progress_is_an_event_that_a_replay_leaves_out(hub, provider):
    go_on = threading.Event()
    provider.script("far", stream(status("WORKING", "Asking legal"), go_on, artifact("Done."), status()))
    first = events(open_stream(hub, "/api/chat", "far", **{"Idempotency-Key": "noted"}))
    assert next(data for name, data in first if name == "progress") == {"text": "Asking legal", "agent": "far"}
    go_on.set()
    assert [name for name, _ in first] == ["text", "done"]
    again = events(open_stream(hub, "/api/chat", "far", **{"Idempotency-Key": "noted"}))
    assert [name for name, _ in again] == ["routed", "text", "done"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_mcp_client_hears_of_progress_before_the_reply(hub, provider, mode):
    go_on, notes = threading.Event(), []
    provider.script("far", stream(status("WORKING", "Asking legal"), go_on, artifact("Done."), status()))

    async def note(progress, total, message):
        notes.append(message)
        go_on.set()

    async with asyncio.timeout(15), connected(hub, "main", mode=mode) as client:
        result = await client.call_tool("ask", {"message": "hi", "agent": "far"}, progress_callback=note)
    assert (notes, result.content[0].text) == (["Asking legal"], "Done.")


def test_an_mcp_call_that_became_a_stream_is_replayed_as_json(hub, provider):
    go_on = threading.Event()
    provider.script("far", stream(status("WORKING", "Asking legal"), go_on, artifact("Done."), status()))
    params = {"name": "ask", "arguments": {"message": "hi", "agent": "far"}, "_meta": {"progressToken": 1}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"Accept": "application/json, text/event-stream", "Idempotency-Key": "mcp"}
    first = hub.post("/mcp", call, headers=headers, stream=True)
    go_on.set()
    *_, (_, answer) = events(first)
    again = hub.post("/mcp", call | {"id": 2}, headers=headers)
    assert (again.headers["Content-Type"], again.json()) == ("application/json", answer | {"id": 2})


async def test_keep_alives_go_on_until_the_stream_ends(monkeypatch):
    monkeypatch.setattr(keep_alive, "QUIET_SECONDS", 0.01)
    sent, others = asyncio.Queue(), asyncio.all_tasks()
    http = HttpContext({"headers": []}, asyncio.Queue().get, sent.put)
    http.keep_alive()
    async with asyncio.timeout(10):
        start, *beats = [await sent.get() for _ in range(4)]
        timers = asyncio.all_tasks() - others
        await http.flush(last=True)
        await asyncio.wait(timers)
    assert (start["status"], [beat["body"] for beat in beats]) == (200, [b": keep-alive\n\n"] * 3)
