"""The shapes in which A2A servers really answer, scripted."""

import asyncio
import threading

import pytest

from agents.kinds.a2a import card as a2a_card
from routing.request.events import TextChunk
from tests.support.hubs import ask, attempts, python, request
from tests.support.upstream import DROP, HANG, error, stream, whole

IDS = {"taskId": "t", "contextId": "c"}


def content(text, **fields):
    return {"parts": [{"text": text}], **fields}


def rpc(result):
    return {"jsonrpc": "2.0", "id": "1", "result": result}


def rpc_error(code):
    return whole({"jsonrpc": "2.0", "id": "1", "error": {"code": code, "message": "no"}})


def piece(text, name="a"):
    return rpc({"artifactUpdate": {**IDS, "artifact": content(text, artifactId=name), "append": True}})


def artifact(text, name="a"):
    return rpc({"artifactUpdate": {**IDS, "artifact": content(text, artifactId=name)}})


def status(state="COMPLETED", text=""):
    return rpc({"statusUpdate": {**IDS, "status": {"state": f"TASK_STATE_{state}", "message": content(text)}}})


def task(state="COMPLETED", text="", **artifacts):
    listed = [content(words, artifactId=name) for name, words in artifacts.items()]
    standing = {"state": f"TASK_STATE_{state}", "message": content(text)}
    return rpc({"task": {"id": "t", "contextId": "c", "status": standing, "artifacts": listed}})


def legacy_status(state, text=""):
    message = {"kind": "message", "role": "agent", "parts": [{"kind": "text", "text": text}]}
    return rpc({"kind": "status-update", **IDS, "status": {"state": state, "message": message}})


def legacy_artifact(*parts):
    return rpc({"kind": "artifact-update", **IDS, "artifact": {"artifactId": "a", "parts": parts}})


def card(url, version="1.0"):
    interface = {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version}
    return whole({"supportedInterfaces": [interface], "capabilities": {"streaming": True}})


def methods(upstream):
    return [call.body["method"] for call in upstream.calls("far")]


def sent(upstream):
    return [call.body["params"]["message"] for call in upstream.calls("far")]


async def say_to_far(hub, text="hello"):
    return await ask(hub, text, agent="far", conversation="talk")


@pytest.fixture
def start_far(start_hub, upstream):
    """Starts a hub with the A2A agent `far`, which has a 1.0 card unless the test scripts another."""
    upstream.script("GET far", card(f"{upstream.root}/far"))

    def start(path="/far", **fields):
        return start_hub(
            {"name": "far", "kind": "a2a", "url": upstream.root + path, "stand_in": "echo", **fields}, python("echo")
        )

    return start


ANSWERS = {
    "a replacement that equals": ([piece("It is "), piece("sunny."), artifact("It is sunny.")], "It is sunny."),
    "a replacement that trims": ([piece("Sunny.\n"), artifact("Sunny.")], "Sunny.\n"),
    "replacements that extend": ([artifact("It"), artifact("It is"), artifact("It is sunny.")], "It is sunny."),
    "a replacement that differs": ([piece("Rain."), artifact("Sun"), piece("ny.")], "Rain.\n\nSunny."),
    "a replacement that drops a preamble": ([piece("Looking. "), piece("Sun."), artifact("Sun.")], "Looking. Sun."),
    "a replacement that only looks like the end": (
        [piece("not"), piece(" safe"), artifact("safe")],
        "not safe\n\nsafe",
    ),
    "pieces that repeat": ([piece("ha"), piece("ha"), piece("ha")], "hahaha"),
    "the whole under a new id": ([piece("Sun"), piece("ny."), artifact("Sunny.", "b")], "Sunny."),
    "two artifacts that agree": ([artifact("Yes"), artifact("Yes", "b")], "Yes\n\nYes"),
    "a snapshot that repeats": ([piece("One"), piece("Two", "b"), task(a="One", b="Two", c="3")], "One\n\nTwo\n\n3"),
    "a snapshot with other ids": ([artifact("One"), task(z="One")], "One"),
    "a status that repeats": ([artifact("Sunny."), status(text="Sunny.\n")], "Sunny."),
    "a status that repeats one of two": ([task(text="One", a="One", b="Two")], "One\n\nTwo"),
    "a status that goes on": ([artifact("Sunny."), status(text="Sunny. More?")], "Sunny. More?"),
    "a status that differs": ([artifact("Not done"), status(text="done")], "Not done\n\ndone"),
    "a closing message that repeats": ([artifact("Sunny."), rpc({"message": content("Sunny.")})], "Sunny."),
    "an echo of the request": ([rpc(content("hello", role="user")), artifact("Sunny.")], "Sunny."),
    "a bare message": ([rpc(content("Sunny.", kind="message", role="agent"))], "Sunny."),
    "an answer only in the history": (
        [rpc({"id": "t", "status": {"state": "completed"}, "history": [content("Sunny.", role="agent")]})],
        "Sunny.",
    ),
    "0.3 events": (
        [legacy_status("working", "Sun"), legacy_artifact({"text": "Sunny."}), legacy_status("completed", "Bye")],
        "Sunny.\n\nBye",
    ),
    "a 0.3 file": ([legacy_artifact({"text": "See"}, {"file": {"uri": "urn:map"}})], "See\nurn:map\n"),
    "nulls": (
        [
            rpc({"task": {"id": "t", "contextId": None, "status": None, "artifacts": None}, "message": None}),
            legacy_artifact({"text": "Sunny.", "data": None, "url": None}, {"text": None}, None) | {"error": None},
        ],
        "Sunny.",
    ),
}


@pytest.mark.parametrize(("events", "shown"), ANSWERS.values(), ids=ANSWERS)
async def test_an_answer_is_shown_once(start_far, upstream, events, shown):
    upstream.script("far", stream(*events, status()))
    assert (await say_to_far(await start_far())).response == shown
    assert methods(upstream) == ["SendStreamingMessage"]


async def test_a_piece_is_shown_before_the_next_is_sent(start_far, upstream):
    seen = threading.Event()
    upstream.script("far", stream(piece("It is "), seen, artifact("It is sunny."), status()))
    hub = await start_far()
    texts = []
    async with asyncio.timeout(10), hub.handle(request(agent="far")) as events:
        async for event in events:
            if isinstance(event, TextChunk):
                texts.append(event.text)
                seen.set()
    assert texts == ["It is ", "sunny."]


@pytest.mark.parametrize(
    ("state", "outcome"), [("failed", "rerouted"), ("canceled", "rerouted"), ("rejected", "refused")]
)
async def test_a_0_3_task_that_ends_badly_is_no_answer(start_far, upstream, state, outcome):
    upstream.script("far", stream(legacy_status(state, "remote detail"), HANG))
    record = await say_to_far(await start_far())
    assert record.outcome == outcome
    assert "remote detail" not in record.response


async def test_a_continued_task_does_not_repeat_its_last_turn(start_far, upstream):
    asking = task("INPUT_REQUIRED", "When?", a="A table", b="Menu")
    upstream.script("far", stream(asking), stream(asking, piece(" on Friday"), task(a="A table on Friday", b="Menu")))
    hub = await start_far()
    assert (await say_to_far(hub)).response == "A table\n\nMenu\n\nWhen?"
    assert (await say_to_far(hub)).response == " on Friday"
    await say_to_far(hub)
    ids = [(each.get("contextId"), each.get("taskId")) for each in sent(upstream)]
    assert ids == [(None, None), ("c", "t"), ("c", None)]


@pytest.mark.parametrize(
    ("failure", "tasks"),
    [
        (error(503), [None, "t", "t"]),
        (rpc_error(-32603), [None, "t", None]),
        (rpc_error(-32001), [None, "t", None, None]),
    ],
    ids=["an outage", "an error", "a task that has gone"],
)
async def test_a_waiting_task_outlives_only_an_outage(start_far, upstream, failure, tasks):
    upstream.script("far", stream(status("INPUT_REQUIRED", "When?")), failure, stream(task(a="Booked")))
    hub = await start_far()
    for _ in range(3):
        await say_to_far(hub)
    assert [each.get("taskId") for each in sent(upstream)] == tasks


async def test_a_task_that_has_only_begun_is_polled(start_far, upstream):
    upstream.script("far", whole(task("SUBMITTED")), whole(task("WORKING", a="Sun")), whole(task(a="Sunny.")))
    assert (await say_to_far(await start_far())).parts[0].pieces == ["Sun", "ny."]
    assert methods(upstream) == ["SendStreamingMessage", "GetTask", "GetTask"]


@pytest.mark.parametrize(
    "failure",
    [stream(DROP), error(500), rpc_error(-32603), stream(status("WORKING"), {"error": {"code": -32601}})],
    ids=["dropped", "HTTP 500", "an internal error", "an error after work began"],
)
async def test_a_message_that_may_have_arrived_is_not_sent_again(start_far, upstream, failure):
    upstream.script("far", stream(task(a="Hi")), failure)
    hub = await start_far(side_effects=False)
    await say_to_far(hub)
    upstream.script("GET far", card(f"{upstream.root}/far/moved"))
    assert (await say_to_far(hub)).outcome == "rerouted"
    assert methods(upstream).count("SendStreamingMessage") == 2


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "/far/rpc", "description": None, "skills": None, "capabilities": None},
        {
            "url": "/far/grpc",
            "preferredTransport": "GRPC",
            "additionalInterfaces": [{"url": "/far/rpc", "transport": "JSONRPC"}],
        },
        {"supportedInterfaces": [{"url": "/far/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "0.3"}]},
    ],
)
async def test_a_0_3_card_at_the_old_path_gets_0_3_messages(start_far, upstream, fields):
    async def old_path_only(request):
        respond = whole(fields) if request.path.endswith("/agent.json") else error(404)
        return await respond(request)

    upstream.script("GET far", old_path_only)
    upstream.script("far", whole(rpc(content("Hi", kind="message"))))
    assert (await say_to_far(await start_far())).response == "Hi"
    (call,) = upstream.calls("far")
    message = call.body["params"]["message"]
    assert (call.path, call.body["method"], call.headers["A2A-Version"]) == ("/far/rpc", "message/send", "0.3")
    assert (message["kind"], message["role"], message["parts"]) == (
        "message",
        "user",
        [{"kind": "text", "text": "hello"}],
    )


@pytest.mark.parametrize(
    ("configured", "advertised", "called"),
    [
        ("/far", "http://localhost:PORT/far/rpc", "/far/rpc"),
        ("/far", "http://localhost:1", "/far/"),
        ("/far/.well-known/agent-card.json?id=1", "http://localhost:1/", "/far/?id=1"),
        ("/far?v=1&id=1", "http://127.0.0.1:PORT/far/rpc?id=2", "/far/rpc?id=2&v=1"),
    ],
)
async def test_calls_go_to_the_configured_origin_with_its_query(start_far, upstream, configured, advertised, called):
    async def needs_query(request):
        found = request.path == "/far/.well-known/agent-card.json" and request.query_string == query
        respond = card(advertised.replace("PORT", port)) if found else error(404)
        return await respond(request)

    port = upstream.root.rpartition(":")[2]
    query = configured.partition("?")[2]
    upstream.script("GET far", needs_query)
    upstream.script("far", stream(task(a="Hi")))
    await say_to_far(await start_far(configured))
    assert [(call.headers["Host"], call.path) for call in upstream.calls("far")] == [(f"127.0.0.1:{port}", called)]


async def test_a_card_that_names_another_host_is_refused(start_far, upstream):
    upstream.script("GET far", card("https://localhost.invalid/far"))
    record = await say_to_far(await start_far())
    assert "not its own origin" in record.parts[0].attempts[0].detail
    assert upstream.calls("far") == []


@pytest.mark.parametrize("turned_away", [rpc_error(-32601), error(404)], ids=["no such method", "no such path"])
async def test_a_server_that_has_changed_is_called_by_its_new_card(start_far, upstream, turned_away):
    upstream.script("far", stream(task(a="Old")), turned_away, stream(task(a="New")))
    hub = await start_far()
    await say_to_far(hub)
    upstream.script("GET far", card(f"{upstream.root}/far/new", "0.3"))
    assert (await say_to_far(hub)).response == "New"
    assert (upstream.calls("far")[-1].path, methods(upstream)[-1]) == ("/far/new", "message/stream")


async def test_a_server_that_has_not_changed_is_not_asked_twice(start_far, upstream):
    upstream.script("far", rpc_error(-32601))
    assert attempts(await say_to_far(await start_far()))[0] == ("far", "upstream")
    assert len(upstream.calls("far")) == 1


@pytest.mark.parametrize(("seconds", "first"), [(0, stream(task(a="Hi"))), (60, error(500))], ids=["age", "a failure"])
async def test_a_card_is_read_again_after(start_far, upstream, monkeypatch, seconds, first):
    monkeypatch.setattr(a2a_card, "CARD_SECONDS", seconds)
    upstream.script("far", first)
    hub = await start_far()
    await say_to_far(hub)
    upstream.script("GET far", card(f"{upstream.root}/far/new"))
    await say_to_far(hub)
    assert [call.path for call in upstream.calls("far")] == ["/far", "/far/new"]
