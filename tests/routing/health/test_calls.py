"""What the hub says of an agent's health, and whose fault it takes a rejection to be."""

import asyncio

import pytest

from agents.base import TEST_MESSAGE
from agents.models import CallTrouble
from agents.support import database
from routing.breaker import store as breaker_store
from routing.journal import erasure
from routing.stats.status import status
from tests.support import eventually
from tests.support.dialects import Dialect, bad_request
from tests.support.hubs import access, ask, llm, probe_is_due, python, request, rows
from tests.support.upstream import HANG, delta, error, say, stream

STURDY = {"failures": 1000}
NO_MODEL = bad_request("x is not a valid model ID")


async def card(hub, name, **options):
    figures = await database.run(status, hub.snapshot.agents.values(), **options)
    return next(each for each in (*figures["agents"], figures["router"]) if each["name"] == name)


def trials(upstream, model):
    return [call.body for call in upstream.calls(model) if TEST_MESSAGE in call.body["messages"][-1]["content"]]


def picky(otherwise):
    async def respond(request):
        return await (bad_request("I dislike this") if "nasty" in await request.text() else otherwise)(request)

    return respond


@pytest.mark.parametrize("response", [NO_MODEL, error(403, "x is not served in your region")])
async def test_an_agent_that_rejects_the_hubs_own_request_too_is_down(start_hub, upstream, caplog, response):
    upstream.script("a", response)
    hub = await start_hub(llm("a", keywords=["hello"], tools=["pay"], parameters={"top_k": 3}))
    replies = [(await ask(hub, "hello secret", instructions="secret")).response for _ in range(3)]
    await eventually(lambda: hub.services.breakers.state("a").status == "open")
    replies.append((await ask(hub)).response)

    (trial,) = trials(upstream, "a")
    assert (trial["top_k"], trial["tools"][0]["function"]["name"], "secret" in str(trial)) == (3, "pay", False)
    shown = await card(hub, "a", with_text=False)
    assert (shown["health"], "x is not" in shown["trouble"], "x is not" in caplog.text) == ("unhealthy", True, True)
    assert ("shortly" in str(replies), "until an operator" in replies[-1]) == (False, True)


async def test_it_stays_down_until_a_request_is_taken_and_is_tried_once_a_minute(start_hub, upstream):
    upstream.script("a", NO_MODEL)
    hub = await start_hub(llm("a", keywords=["hello"], breaker={"open_seconds": 0.05}))
    for _ in range(3):
        await ask(hub)
    await eventually(lambda: hub.services.breakers.state("a").status == "open")
    await probe_is_due(hub, "a")
    await ask(hub)
    assert (hub.services.breakers.state("a").trips, len(trials(upstream, "a"))) == (2, 1)
    upstream.script("a", say("Back"))
    await probe_is_due(hub, "a")
    assert (await ask(hub)).response == "Back"
    assert (hub.services.breakers.state("a").status, await rows(CallTrouble.objects)) == ("closed", [])


async def test_one_callers_rejected_messages_harm_nobody_else(start_hub, upstream):
    upstream.script("a", picky(say("Fine")))
    hub = await start_hub(llm("a", keywords=["hello"], breaker={"failures": 1}))
    for _ in range(8):
        await ask(hub, "hello nasty")
    await eventually(lambda: trials(upstream, "a"))
    assert (hub.services.breakers.state("a").status, await rows(CallTrouble.objects)) == ("closed", [])
    assert ((await ask(hub)).response, len(trials(upstream, "a"))) == ("Fine", 1)


async def test_rejecting_everybody_is_unhealthy_even_if_the_hubs_own_request_passes(start_hub, upstream):
    upstream.script("a", picky(say("Fine")))
    hub = await start_hub(llm("a", keywords=["hello"]))
    for caller in range(3):
        await ask(hub, "hello nasty", by=access(caller))
    assert (await card(hub, "a")).items() >= {"health": "unhealthy", "breaker": "closed"}.items()


@pytest.fixture
async def routed(start_hub, settings):
    settings.HUB_ROUTER_MODEL, settings.HUB_ROUTER_THRESHOLD = "router", 1
    return await start_hub(python("echo", description="Repeats things"))


@pytest.mark.parametrize("bad", ["nasty", "gibberish"])
async def test_one_caller_cannot_open_the_routers_breaker(routed, upstream, bad):
    async def confusable(request):
        return await (say("no JSON") if "gibberish" in await request.text() else picky(Dialect()))(request)

    upstream.script("router", confusable)
    for _ in range(8):
        await ask(routed, bad)
    assert (await ask(routed, "anything", by=access(2))).summary_fields()["stage"] == "llm"
    assert (await card(routed, "(router)")).items() >= {"health": "healthy", "attempts": 9, "errors": 8}.items()


async def test_a_router_that_rejects_everything_is_down_and_says_why(routed, upstream):
    upstream.script("router", NO_MODEL)
    for _ in range(3):
        await ask(routed)
    await eventually(lambda: routed.services.breakers.state("(router)").status == "open")
    assert "not a valid model ID" in (await card(routed, "(router)"))["trouble"]


async def test_failing_calls_outweigh_a_check_and_the_cause_outlasts_a_restart(start_hub, upstream):
    upstream.script("a", error(500, "the real cause"))
    hub = await start_hub(llm("a", keywords=["hello"], breaker=STURDY))
    await ask(hub)
    assert await rows(CallTrouble.objects) == []
    assert "try again shortly" in (await ask(hub)).response

    restarted = await start_hub()
    assert (await card(restarted, "a"))["trouble"] == "its last calls failed (upstream): HTTP 500: the real cause"
    upstream.script("a", say("Back"))
    await ask(restarted)
    assert (await card(hub, "a"))["trouble"] == ""


async def test_a_bad_key_is_unhealthy_at_once_and_a_reset_forgets_it(start_hub, upstream):
    upstream.script("a", error(401))
    hub = await start_hub(llm("a", keywords=["hello"], breaker={"failures": 1}))
    assert ["until an operator" in (await ask(hub)).response for _ in ("tried", "skipped")] == [True, True]
    assert (await card(hub, "a"))["health"] == "unhealthy"
    await database.run(breaker_store.reset, "a", "owner")
    assert (await card(hub, "a"))["trouble"] == "reset by owner, and it has answered no call since it failed"


@pytest.mark.parametrize(("patience", "unhealthy"), [(0.5, True), (0, False)])
async def test_hanging_until_callers_leave_is_unhealthy(start_hub, upstream, monkeypatch, patience, unhealthy):
    if not unhealthy:
        monkeypatch.setattr("routing.health.calls.HUNG_SECONDS", 30)
    upstream.script("a", stream(HANG))
    hub = await start_hub(llm("a", breaker={"failures": 1}))

    async def leave():
        async with hub.handle(request(agent="a")):
            await eventually(lambda: len(upstream.calls("a")) == 3)
            await asyncio.sleep(patience)

    await asyncio.gather(leave(), leave(), leave())
    shown = await card(hub, "a")
    assert ("hung until their callers left" in shown["trouble"], shown["breaker"]) == (unhealthy, "closed")


@pytest.mark.parametrize("log_text", [True, False])
async def test_a_cause_that_may_quote_a_message_is_its_callers_text(start_hub, upstream, log_text):
    upstream.script("a", error(401, "hello secret"))
    hub = await start_hub(llm("a", keywords=["hello"], log_text=log_text))
    await ask(hub)
    assert ("secret" in (await card(hub, "a"))["trouble"]) is log_text
    assert (await card(hub, "a", with_text=False))["trouble"] == "its last call failed (credentials)"
    await database.run(erasure.erase, [access().caller.id])
    assert "secret" not in str(await rows(CallTrouble.objects.values()))


async def test_no_credit_for_one_callers_token_limit_opens_nothing(start_hub, upstream):
    async def affords_little(request):
        return await (error(402) if "max_tokens" in await request.json() else say("Fine"))(request)

    upstream.script("a", affords_little)
    hub = await start_hub(llm("a", keywords=["hello"], breaker={"failures": 1}))
    for _ in range(6):
        await ask(hub, parameters={"max_tokens": 64000})
    assert ((await card(hub, "a"))["trouble"], (await ask(hub, by=access(2))).response) == ("", "Fine")


async def test_a_model_that_never_has_tokens_left_to_answer_is_down(start_hub, upstream):
    upstream.script("a", stream(delta(reasoning_content="Hmm", finish_reason="length")))
    hub = await start_hub(llm("a", keywords=["hello"]))
    assert "shortly" not in str([(await ask(hub)).response for _ in range(3)])
    await eventually(lambda: hub.services.breakers.state("a").status == "open")
