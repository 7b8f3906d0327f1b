import json
import resource
import sys

import pytest
from aiohttp import web

from agents.models import Health
from agents.net import addresses
from agents.support import database
from routing.config import file, store
from routing.models import Conversation
from routing.request.events import TextChunk
from tests.support import eventually
from tests.support.hubs import access, ask, attempts, llm, logged, python, request
from tests.support.process import ROOT, listening
from tests.support.upstream import DROP, HANG, error, stream, whole


def remote(upstream, kind="http", **fields):
    return {"name": "far", "kind": kind, "url": f"{upstream.root}/far", "stand_in": "echo", **fields}


def event(name, data):
    return f"event: {name}\ndata: {json.dumps(data)}\n\n".encode()


async def test_a_remote_streams_and_its_parent_is_the_dispatch_span(start_hub, upstream, spans):
    upstream.script(
        "far",
        stream(
            event("start", {}), event("chunk", "Hel"), event("other", 1), event("chunk", "lo"), event("end", "Hello")
        ),
    )
    record = await ask(await start_hub(remote(upstream), python("echo")), agent="far")
    assert record.parts[0].pieces == ["Hel", "lo"]
    span = next(span for span in spans() if span.name == "invoke_agent far")
    assert upstream.calls("far")[0].headers["traceparent"].split("-")[1:3] == [
        record.trace_id,
        f"{span.context.span_id:016x}",
    ]
    assert span.kind.name == "CLIENT"


async def test_two_users_never_share_a_remote_id_even_with_the_same_conversation_id(start_hub, upstream):
    upstream.script("far", whole({"response": "ok"}))
    hub, bot = await start_hub(remote(upstream), python("echo")), access(delegate=True)
    for by in (bot.on_behalf_of("a"), bot.on_behalf_of("b"), access(2), bot.on_behalf_of("a")):
        await ask(hub, agent="far", conversation="thread", by=by)
    paths = [call.path for call in upstream.calls("far")]
    assert (len(set(paths)), paths[0]) == (3, paths[3])


async def test_names_stay_text_in_the_path_and_headers_and_secrets_stay_out_of_the_log(
    start_hub, upstream, monkeypatch, spans
):
    monkeypatch.setenv("HUB_SECRET_FAR", "far-secret")
    upstream.script("far", error(401, "far-secret is wrong"))
    headers = {"Authorization": "Bearer ${HUB_SECRET_FAR}", "X-User": "{user}"}
    hub = await start_hub(remote(upstream, pattern="far.*", remote_id="{id}", headers=headers), python("echo"))
    record = await ask(hub, agent="far/../x?y", by=access(delegate=True).on_behalf_of("${HUB_SECRET_FAR}\r\né"))
    (call,) = upstream.calls("far")
    assert call.path.startswith("/far/far%2F..%2Fx%3Fy/chat")
    assert (call.headers["Authorization"], call.headers["X-User"]) == (
        "Bearer far-secret",
        "%24%7BHUB_SECRET_FAR%7D%0D%0A%C3%A9",
    )
    kept = [
        (await logged(record)).parts,
        file.dump(await database.run(store.load_config)),
        [span.to_json() for span in spans()],
    ]
    assert "far-secret" not in str(kept)


def flood(content_type):
    async def respond(request):
        response = web.StreamResponse(headers={"Content-Type": content_type})
        await response.prepare(request)
        for _ in range(1024):
            await response.write(b"x" * 2**20)
        return response

    return respond


MISBEHAVING = {
    "hangs": (stream(HANG), "timeout"),
    "trickles bytes": (stream(*[b":", 0.05] * 1000), "timeout"),
    "trickles nothing": (stream(*[event("chunk", ""), 0.05] * 1000), "timeout"),
    "answers html": (whole("<h1>Hello</h1>"), "bad_reply"),
    "answers only an error": (whole({"error": "no"}), "bad_reply"),
    "sends 1 GB": (flood("application/json"), "oversized"),
    "sends a 1 GB event": (flood("text/event-stream"), "oversized"),
    "never ends its stream": (stream(event("start", {})), "bad_reply"),
    "sends an error event": (stream(event("error", {"error": "no"})), "upstream"),
    "redirects": (whole("", 307, {"Location": "/elsewhere"}), "upstream"),
}


@pytest.mark.parametrize(("response", "fault"), MISBEHAVING.values(), ids=MISBEHAVING)
async def test_a_misbehaving_remote_costs_one_attempt_and_little_memory(start_hub, upstream, response, fault):
    upstream.script("far", response)
    hub = await start_hub(
        remote(upstream, side_effects=False, timeout=0.2 if fault == "timeout" else 10), python("echo")
    )
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert attempts(await ask(hub, agent="far")) == [("far", fault), ("echo", "answered")]
    assert (len(upstream.calls("far")), upstream.calls("elsewhere")) == (1, [])
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 200_000 * (
        1024 if sys.platform == "darwin" else 1
    )


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        (stream(HANG), "failed"),
        (stream(event("start", {}), DROP), "failed"),
        (stream(event("start", {})), "failed"),
        (error(504), "failed"),
        (error(500), "rerouted"),
        (error(429), "rerouted"),
    ],
)
async def test_undeclared_work_is_not_repeated_unless_the_remote_said_that_it_failed(
    start_hub, upstream, response, outcome
):
    upstream.script("far", response)
    hub = await start_hub(remote(upstream, timeout=0.5), python("echo"))
    record = await ask(hub, agent="far")
    assert (record.outcome, record.may_have_acted) == (outcome, outcome == "failed")
    assert "far" not in hub.snapshot.acting


async def test_with_side_effects_only_a_request_that_never_arrived_goes_to_the_stand_in(start_hub, upstream):
    upstream.script("far", error(500))
    nobody = remote(upstream, side_effects=True) | {"name": "nobody", "url": "http://127.0.0.1:1/"}
    hub = await start_hub(remote(upstream, side_effects=True), nobody, python("echo"))
    assert [(await ask(hub, agent=name)).outcome for name in ("far", "nobody")] == ["failed", "rerouted"]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"error": {"message": "Wrong key", "type": "auth"}}, "Wrong key"),
        ({"error": "Unauthorized", "message": "Wrong key"}, "Wrong key"),
        ({"error": "Wrong key"}, "Wrong key"),
        ({"detail": "Wrong key"}, "Wrong key"),
        ({"detail": [{"loc": ["body", "key"], "msg": "Wrong", "input": "what the user wrote"}]}, "body.key: Wrong"),
        ({"error": "", "why": 1}, '{"error": "", "why": 1}'),
        ("Wrong key", "Wrong key"),
    ],
)
async def test_a_remote_error_is_logged_in_its_own_words(start_hub, upstream, body, said):
    upstream.script("far", whole(body, 401))
    record = await ask(await start_hub(remote(upstream), python("echo")), agent="far")
    assert record.parts[0].attempts[0].detail == f"HTTP 401: {said}"


async def test_a_failed_connection_is_explained(start_hub, upstream):
    nobody = remote(upstream) | {"name": "nobody", "url": "http://127.0.0.1:1/"}
    hub = await start_hub(remote(upstream, url=upstream.root.replace("http", "https")), nobody, python("echo"))
    refused, not_tls = [(await ask(hub, agent=name)).parts[0].attempts[0].detail for name in ("nobody", "far")]
    assert refused == "cannot connect to 127.0.0.1:1: nothing is listening there"
    assert not_tls.startswith(f"cannot connect to {upstream.root.removeprefix('http://')}: [SSL")


async def test_the_address_rule_is_applied_to_what_a_name_resolves_to(start_hub, upstream, monkeypatch):
    hub = await start_hub(
        remote(upstream) | {"url": upstream.root.replace("127.0.0.1", "localhost") + "/far"}, python("echo")
    )
    monkeypatch.setattr(addresses, "is_link_local", lambda host: host in ("127.0.0.1", "::1"))
    assert (attempts(await ask(hub, agent="far"))[0], upstream.calls("far")) == (("far", "unreachable"), [])


async def test_health_is_checked_in_the_background_without_a_chat(start_hub, upstream, settings):
    settings.HUB_CHECK_SECONDS = 0.1
    upstream.script("GET far", error(503))
    await start_hub(
        remote(upstream), python("echo"), llm("own", provider="p"), providers=[{"name": "p", "base_url": upstream.url}]
    )
    await eventually(Health.objects.filter(agent="far", status="unhealthy").exists)
    upstream.script("GET far", whole({}, 404))
    await eventually(lambda: Health.objects.filter(agent__in=["far", "own"], status="healthy").count() == 2)
    assert upstream.calls("far") + upstream.calls("own") == []


async def test_the_example_function_works_and_its_config_is_valid(start_hub):
    config = file.read(ROOT / "examples/remote/hub.yaml")
    with listening(sys.executable, ROOT / "examples/remote/any_framework.py") as url:
        hub = await start_hub(config.agents[1].model_dump() | {"url": f"{url}/agent"})
        assert [(await ask(hub, "repeat me")).response for _ in range(2)] == ["You said: repeat me"] * 2


@pytest.fixture(scope="module", params=["streamed", "whole"])
def translator(request):
    with listening(sys.executable, ROOT / "tests/support/a2a_server.py", request.param) as url:
        yield {"name": "translator", "kind": "a2a", "url": url, "stand_in": "echo"}, request.param


async def test_an_a2a_agent_is_routed_by_its_card_and_keeps_its_context(start_hub, translator):
    hub = await start_hub(translator[0], python("echo", examples=["Repeat after me"]))
    await eventually(lambda: "translator" in hub.services.trainer.model.agents)
    assert hub.snapshot.agents["translator"].description == "Translates text between languages"
    assert (await ask(hub, "Translate my essay", conversation="c")).response == "Into which language?"

    restarted = await start_hub()
    assert (await ask(restarted, "Dutch", conversation="c")).response == "Translated into Dutch"
    counts = [await ask(restarted, "count", agent="translator", conversation="c", by=access(pk)) for pk in (1, 2)]
    assert [record.response[:17] for record in counts] == ["3 in this context", "1 in this context"]


async def test_an_a2a_failure_is_handed_over_and_a_rejection_is_not(start_hub, translator):
    hub = await start_hub(translator[0], python("echo"))
    records = [await ask(hub, text, agent="translator") for text in ("fail", "reject")]
    assert [record.outcome for record in records] == ["rerouted", "refused"]
    assert "remote detail" not in str([record.for_caller() for record in records])


@pytest.mark.parametrize("translator", ["streamed"], indirect=True)
async def test_leaving_cancels_the_a2a_task(start_hub, translator):
    hub = await start_hub(translator[0], python("echo"))
    async with hub.handle(request("hang", agent="translator")) as events:
        async for each in events:
            if isinstance(each, TextChunk):
                break
    assert (await ask(hub, "count", agent="translator")).response.endswith("1 cancelled")


async def test_a_card_may_point_only_at_its_own_origin(start_hub, upstream):
    elsewhere = upstream.root.replace("127.0.0.1", "localhost") + "/elsewhere"
    upstream.script("GET far", whole({"supportedInterfaces": [{"url": elsewhere, "protocolBinding": "JSONRPC"}]}))
    record = await ask(await start_hub(remote(upstream, "a2a"), python("echo")), agent="far")
    assert "not its own origin" in record.parts[0].attempts[0].detail
    assert upstream.calls("elsewhere") == []


async def test_ids_that_the_remote_does_not_know_cannot_open_the_breaker(start_hub, upstream):
    upstream.script("far", error(404))
    hub = await start_hub(remote(upstream, pattern="far-.*", breaker={"failures": 1}), python("echo"))
    await ask(hub, agent="far-1")
    assert hub.services.breakers.state("far").status == "closed"
    await ask(hub, agent="far")
    assert hub.services.breakers.state("far").status == "open"


async def test_a_secret_that_straddles_the_cut_of_an_error_is_still_removed(start_hub, upstream, monkeypatch):
    monkeypatch.setenv("HUB_SECRET_FAR", secret := "sk-" + "0123456789" * 5)
    upstream.script("far", stream(event("error", "x" * 470 + secret)))
    record = await ask(await start_hub(remote(upstream), python("echo")), agent="far")
    assert "sk-0" not in record.parts[0].attempts[0].detail


async def test_deleting_a_conversation_starts_the_remote_afresh(start_hub, upstream):
    upstream.script("far", whole({"response": "ok"}))
    hub = await start_hub(remote(upstream), python("echo"))
    await ask(hub, agent="far", conversation="c")
    await database.run(Conversation.objects.all().delete)
    await ask(hub, agent="far", conversation="c")
    assert len({call.path for call in upstream.calls("far")}) == 2
