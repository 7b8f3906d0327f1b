import asyncio
import threading

import pytest

from agents import plugins
from agents.support import database
from agents.support.threads import THREADS_PER_FUNCTION
from routing.breaker import store as breaker_store
from routing.errors import Unavailable
from routing.models import Decision
from routing.request.events import Done, Interrupted, TextChunk
from tests.support import eventually, plugin
from tests.support.hubs import ask, attempts, configure, llm, logged, probe_is_due, python, request, rows
from tests.support.upstream import DROP, HANG, delta, error, say, stream

BRITTLE = {"failures": 1, "open_seconds": 300}
QUICK = {"failures": 1, "open_seconds": 0.05}


async def test_a_failure_goes_down_the_chain_with_the_same_message(start_hub, upstream):
    upstream.script("first", error(500))
    hub = await start_hub(
        llm("first", keywords=["hello"], stand_in="crashes"), python("crashes", stand_in="echo"), python("echo")
    )
    record = await ask(hub, "hello there")
    assert record.summary_fields().items() >= {"intent": "first", "agent": "echo", "outcome": "rerouted"}.items()
    assert record.response == "echo: hello there"
    assert attempts(record) == [("first", "upstream"), ("crashes", "crash"), ("echo", "answered")]


async def test_agents_that_stand_in_for_each_other_are_each_tried_once(start_hub):
    hub = await start_hub(
        python("a", "crashes", keywords=["hello"], stand_in="b"), python("b", "crashes", stand_in="a")
    )
    record = await ask(hub)
    assert attempts(record) == [("a", "crash"), ("b", "crash")]
    assert (record.outcome, record.parts[0].agent) == ("unavailable", "fallback")
    assert "`a` would answer this, but it can't right now" in record.response


async def test_a_disabled_stand_in_is_passed_over(start_hub):
    hub = await start_hub(
        python("crashes", stand_in="off"), python("off", "echo", enabled=False, stand_in="echo"), python("echo")
    )
    assert attempts(await ask(hub, agent="crashes")) == [("crashes", "crash"), ("off", "skipped"), ("echo", "answered")]


async def test_upstream_errors_reach_the_log_without_secrets_and_never_the_caller(start_hub, upstream, monkeypatch):
    monkeypatch.setenv("HUB_SECRET_KEY", "sk-private")
    upstream.script("a", error(401, "upstream detail about sk-private"))
    record = await ask(await start_hub(llm("a", keywords=["hello"])))
    assert "upstream detail" not in str(record.for_caller())
    assert (await logged(record)).parts[0].attempts[0].detail == "HTTP 401: upstream detail about [HUB_SECRET_KEY]"


@pytest.mark.parametrize("first", [llm("first"), python("first", "breaks_midway")])
async def test_nothing_is_spliced_on_to_a_reply_that_was_cut_off(start_hub, upstream, first):
    upstream.script("first", stream(delta("The first half"), heard := threading.Event(), DROP))
    hub = await start_hub(first | {"stand_in": "echo"}, python("echo"))
    seen = []
    async with hub.handle(request(agent="first")) as events:
        async for event in events:
            seen.append(event)
            if isinstance(event, TextChunk):
                heard.set()
    text, interrupted, done = seen[2:]
    assert (text, type(interrupted), type(done)) == (TextChunk("The first half", "first"), Interrupted, Done)
    assert (done.draft.outcome, done.draft.response) == ("failed", "The first half")
    assert len(attempts(done.draft)) == 1


async def test_leading_white_space_does_not_rule_out_the_stand_in(start_hub, upstream):
    upstream.script("first", stream(delta(""), delta("\n"), DROP))
    hub = await start_hub(llm("first", stand_in="echo"), python("echo"))
    assert (await ask(hub, agent="first")).response == "echo: hello"


async def test_a_refusal_is_final_and_does_not_count(start_hub):
    hub = await start_hub(python("refuses", stand_in="echo", breaker=BRITTLE), python("echo"))
    record = await ask(hub, agent="refuses")
    assert (record.outcome, record.response, attempts(record)) == ("refused", "Not my job.", [("refuses", "refused")])
    assert hub.services.breakers.state("refuses").status == "closed"


@pytest.mark.parametrize(
    ("response", "opens"),
    [
        (error(500), True),
        (error(401), True),
        (error(402), True),
        (stream(HANG), True),
        (say(), True),
        (error(403, reasons=["x"]), False),
        (error(400, error_type="context_length_exceeded"), False),
    ],
)
async def test_what_counts_against_the_breaker(start_hub, upstream, response, opens):
    upstream.script("a", response)
    hub = await start_hub(llm("a", keywords=["hello"], timeout=0.5 if opens else 30, breaker=BRITTLE))
    record = await ask(hub)
    assert (hub.services.breakers.state("a").status, record.outcome) == (
        ("open", "unavailable") if opens else ("closed", "refused")
    )


async def test_with_no_model_the_reply_names_the_agent_and_the_setting(start_hub):
    hub = await start_hub(llm("poet", keywords=["hello"], breaker=BRITTLE))
    record = await ask(hub)
    assert record.outcome == "unconfigured"
    assert "`poet` would answer" in record.response
    assert "OPENROUTER_API_KEY" in record.response
    assert hub.services.breakers.state("poet").status == "closed"


@pytest.mark.parametrize(
    ("target", "result"), [("exits", "crash"), ("cancels_itself", "crash"), ("returns_none", "bad_reply")]
)
async def test_a_misbehaving_agent_costs_one_attempt(start_hub, target, result):
    hub = await start_hub(python(target, stand_in="echo"), python("echo"))
    assert attempts(await ask(hub, agent=target)) == [(target, result), ("echo", "answered")]


async def test_an_endless_reply_is_cut_off(start_hub):
    record = await ask(await start_hub(python("endless")), agent="endless")
    assert (record.outcome, len(record.response)) == ("failed", 200_000)


async def test_text_that_cannot_be_stored_is_replaced(start_hub):
    record = await ask(await start_hub(python("unstorable")), agent="unstorable")
    assert (await logged(record)).response.startswith("a\ufffdb\ufffdc")


async def test_the_timeout_is_for_silence_and_not_for_the_whole_reply(start_hub, upstream):
    upstream.script("a", say(*["x", 0.2] * 10))
    assert (await ask(await start_hub(llm("a", timeout=1.5)), agent="a")).response == "x" * 10


async def test_blocking_agents_stall_nobody_else(start_hub):
    hub = await start_hub(python("blocks"), python("echo"))
    plugin.released.clear()
    plugin.lifecycle.clear()
    blocked = asyncio.gather(*[ask(hub, agent="blocks") for _ in range(40)])
    await eventually(lambda: plugin.lifecycle.count("blocked") == THREADS_PER_FUNCTION)
    assert (await ask(hub, agent="echo")).outcome == "answered"
    assert not blocked.done()
    plugin.released.set()
    assert {record.response for record in await blocked} == {"released"}


async def test_leaving_cancels_the_upstream_and_logs_what_was_said(start_hub, upstream):
    upstream.script("a", stream(delta("So far"), HANG))
    hub = await start_hub(llm("a", breaker=BRITTLE))
    async with hub.handle(request(agent="a")) as events:
        async for event in events:
            if isinstance(event, TextChunk):
                break
    assert [(row.outcome, row.response) for row in await rows(Decision.objects)] == [("cancelled", "So far")]
    await eventually(lambda: upstream.calls("a")[0].hung_up)
    assert hub.services.breakers.state("a").status == "closed"


async def test_a_named_agent_that_is_down_is_an_error_with_a_wait(start_hub, upstream):
    upstream.script("a", error(429, headers={"Retry-After": "900"}))
    hub = await start_hub(llm("a", breaker=BRITTLE))
    for _ in range(2):
        with pytest.raises(Unavailable) as raised:
            await ask(hub, agent="a")
        assert 890 < raised.value.retry_after <= 900
    assert len(upstream.calls("a")) == 1
    assert [row.outcome for row in await rows(Decision.objects)] == ["unavailable"] * 2


async def test_two_hubs_on_one_database_send_one_probe_between_them(start_hub, upstream):
    upstream.script("a", error(500), say(go_on := threading.Event(), "back"))
    first = await start_hub(llm("a", stand_in="echo", breaker=QUICK), python("echo"))
    await ask(first, agent="a")
    second = await start_hub()
    await probe_is_due(first, "a")
    asking = [asyncio.create_task(ask(hub, agent="a")) for hub in (first, second) * 5]
    await eventually(lambda: sum(task.done() for task in asking) == 9)
    go_on.set()
    records = await asyncio.gather(*asking)
    assert sorted(record.response for record in records) == ["back"] + ["echo: hello"] * 9
    await eventually(
        lambda: first.services.breakers.state("a").status == second.services.breakers.state("a").status == "closed"
    )


async def test_a_cancelled_probe_lets_the_next_request_probe(start_hub, upstream):
    upstream.script("a", error(500), stream(HANG), say("back"))
    hub = await start_hub(llm("a", stand_in="echo", breaker=QUICK), python("echo"))
    await ask(hub, agent="a")
    await probe_is_due(hub, "a")
    async with hub.handle(request(agent="a")):
        await eventually(lambda: len(upstream.calls("a")) == 2)
    assert (await ask(hub, agent="a")).response == "back"


async def test_a_probe_that_talks_past_its_deadline_closes_the_breaker(start_hub, upstream):
    upstream.script("a", error(500), stream(*[delta("x"), 0.1] * 100))
    hub = await start_hub(llm("a", stand_in="echo", timeout=1.5, breaker=QUICK), python("echo"))
    await ask(hub, agent="a")
    await probe_is_due(hub, "a")
    async with hub.handle(request(agent="a")) as probe:
        await eventually(lambda: hub.services.breakers.state("a").status == "closed")
        assert not probe.task.done()


async def test_a_late_success_does_not_undo_forcing_open(start_hub, upstream):
    upstream.script("a", error(500), say(go_on := threading.Event(), "late"))
    hub = await start_hub(llm("a", stand_in="echo", breaker=QUICK), python("echo"))
    await ask(hub, agent="a")
    await probe_is_due(hub, "a")
    probe = asyncio.create_task(ask(hub, agent="a"))
    await eventually(lambda: len(upstream.calls("a")) == 2)
    await database.run(breaker_store.force_open, "a", "owner")
    go_on.set()
    assert (await probe).response == "late"
    assert attempts(await ask(hub, agent="a"))[0] == ("a", "skipped")
    await database.run(breaker_store.reset, "a", "owner")
    await eventually(lambda: hub.services.breakers.state("a").status == "closed")


async def test_an_instance_starts_once_and_stops_when_its_agent_changes(start_hub):
    plugin.lifecycle.clear()
    hub = await start_hub(python("a", "tracked"))
    await asyncio.gather(*[ask(hub, agent="a") for _ in range(5)])
    await configure(python("a", "tracked", description="No reason to restart"))
    await hub.services.config.refresh()
    assert (await ask(hub, agent="a")).response == "I am a"
    await configure(python("a", "echo"))
    await eventually(lambda: plugin.lifecycle == ["start a", "stop a"])


async def test_a_request_that_the_provider_rejects_is_handed_over_without_counting(start_hub, upstream):
    upstream.script("a", error(400))
    hub = await start_hub(llm("a", stand_in="echo", breaker=BRITTLE), python("echo"))
    assert (await ask(hub, agent="a")).outcome == "rerouted"
    assert hub.services.breakers.state("a").status == "closed"


async def test_a_reply_that_ran_out_of_tokens_says_so(start_hub, upstream):
    upstream.script("a", stream(delta("Half a sent", "length")))
    said = (await ask(await start_hub(llm("a")), agent="a")).for_caller()
    assert (said["outcome"], said["response"], "length limit" in said["error"]) == ("answered", "Half a sent", True)


async def test_fallback_as_a_stand_in_does_not_hide_the_cause(start_hub):
    record = await ask(await start_hub(llm("a", stand_in="fallback")), agent="a")
    assert (record.outcome, "OPENROUTER_API_KEY" in record.response) == ("unconfigured", True)


async def test_a_plug_in_that_is_not_loaded_is_named_and_does_not_count(start_hub, monkeypatch):
    hub = await start_hub(python("echo", breaker=BRITTLE))
    monkeypatch.delitem(plugins.targets, "echo")
    assert "HUB_PLUGINS" in (await ask(hub, agent="echo")).response
    assert hub.services.breakers.state("echo").status == "closed"


async def test_an_agent_with_side_effects_is_not_repeated_by_its_stand_in(start_hub):
    hub = await start_hub(python("crashes", side_effects=True, stand_in="echo"), python("echo"))
    record = await ask(hub, agent="crashes")
    assert (record.outcome, attempts(record)) == ("failed", [("crashes", "crash")])
    assert "may have done part of it" in record.response


async def test_waiting_for_a_thread_is_not_silence(start_hub):
    hub = await start_hub(python("naps", timeout=3))
    records = await asyncio.gather(*[ask(hub, agent="naps") for _ in range(24)])
    assert {record.outcome for record in records} == {"answered"}


async def test_a_request_cancelled_while_taking_the_probe_gives_it_back(start_hub):
    hub = await start_hub(python("crashes", keywords=["hello"], breaker=QUICK))
    await ask(hub)
    await probe_is_due(hub, "crashes")
    admitting = asyncio.create_task(hub.services.breakers.admit(hub.snapshot.agents["crashes"]))
    await asyncio.sleep(0)  # one step of the loop, which takes it as far as its write
    admitting.cancel()
    await asyncio.wait([admitting])
    assert attempts(await ask(hub)) == [("crashes", "crash")]


@pytest.mark.parametrize("odd", ["itself", "huge", "unspeakable", "nan", "none", "negative", "text", "decimal"])
async def test_nothing_in_state_or_usage_loses_the_decision_or_the_rest_of_the_state(start_hub, odd):
    hub = await start_hub(python("hands_back"))
    decision = await logged(await ask(hub, odd, agent="hands_back", conversation="c"))
    assert (decision.outcome, decision.cost) == ("answered", 0.25 if odd == "decimal" else 0)
    assert (await ask(hub, agent="hands_back", conversation="c")).response == "kept 2"


@pytest.mark.parametrize("ending", ["raise", "refuse"])
async def test_no_exception_loses_the_decision(start_hub, ending):
    hub = await start_hub(python("hands_back", keywords=[ending]))
    assert (await logged(await ask(hub, ending))).outcome in ("unavailable", "failed")
