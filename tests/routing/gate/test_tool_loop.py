import json

import pytest

from routing.request.events import ToolUsed
from tests.routing.gate.conftest import LARGE, stored_access
from tests.support.hubs import ask, attempts, llm, python, request
from tests.support.upstream import call_tools, delta, error, say, stream


@pytest.fixture
async def hub(start_hub, upstream):
    agent = llm("a", tools=["pay", "find", "pay_slowly"], stand_in="echo")
    return await start_hub(agent, python("echo"), llm("plain"), policies=[LARGE])


def results(call):
    """What each tool call in a request got back. Every call must be followed by its result."""
    messages, found = call.body["messages"], []
    for at, message in enumerate(messages):
        answers = messages[at + 1 : at + 1 + len(message.get("tool_calls", ()))]
        assert [each["tool_call_id"] for each in answers] == [each["id"] for each in message.get("tool_calls", ())]
        found += [json.loads(each["content"]) for each in answers]
    assert len(found) == sum(message["role"] == "tool" for message in messages)
    return found


async def test_streamed_parallel_calls_are_run_and_answered(hub, upstream):
    upstream.script("a", call_tools(("find", {"query": "x"}), ("pay", {"amount": 5}), text="One moment."), say("Done."))
    record = await ask(hub, agent="a")
    first, second = upstream.calls("a")
    assert [tool["function"]["name"] for tool in first.body["tools"]] == ["pay", "find", "pay_slowly"]
    assert results(second) == ["found x", {"paid": 5, "to": "supplier"}]
    assert (record.response, record.usage().input_tokens) == ("One moment.\n\nDone.", 22)


async def test_whole_calls_without_an_index_are_told_apart(hub, upstream):
    whole = [{"function": {"name": "find", "arguments": {"query": query}}} for query in "xy"]
    upstream.script("a", stream(delta(tool_calls=whole, finish_reason="stop")), say("Done."))
    await ask(hub, agent="a")
    assert results(upstream.calls("a")[1]) == ["found x", "found y"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (("find", {"q": "x"}), 'unexpected argument "q"; missing argument "query"'),
        (("find", '{"query": '), "must be a JSON object"),
        (("fnd", {}), 'did you mean "find"'),
        (("stall", {}), "not granted"),
    ],
)
async def test_a_refused_call_goes_back_to_the_model_which_recovers(hub, upstream, bad, message):
    upstream.script("a", call_tools(bad), call_tools(("find", {"query": "x"})), say("Done."))
    assert (await ask(hub, agent="a")).outcome == "answered"
    refusal, result = results(upstream.calls("a")[2])
    assert (message in refusal["error"], result) == (True, "found x")


async def test_a_model_that_will_not_stop_is_capped(hub, upstream):
    upstream.script("a", call_tools(("find", {"query": "x"})))
    assert attempts(await ask(hub, agent="a")) == [("a", "runaway"), ("echo", "answered")]
    assert [call.body.get("tool_choice") for call in upstream.calls("a")] == [None] * 19 + ["none"]


async def test_a_failure_after_a_side_effect_is_not_handed_over(hub, upstream, paid):
    upstream.script("a", call_tools(("pay", {"amount": 5})), error(500))
    record = await ask(hub, agent="a")
    assert (record.outcome, attempts(record), paid) == ("failed", [("a", "upstream")], [5])


async def test_an_approval_ends_the_turn_and_the_model_later_gets_the_result(hub, upstream, paid):
    upstream.script(
        "a", call_tools(("find", {"query": "x"}), ("pay", {"amount": 500}), ("pay", {"amount": 5})), say("It is paid.")
    )
    record = await ask(hub, agent="a", by=await stored_access())
    assert (record.outcome, len(upstream.calls("a"))) == ("awaiting_approval", 1)
    await hub.approvals.decide(record.parts[0].calls[1].id, approve=True, by="owner", admin=True)
    await hub.services.background.wait(5)
    carried_on = upstream.calls("a")[1]
    assert results(carried_on) == ["found x", {"error": "awaiting approval by staff"}]
    assert '"paid": 500' in carried_on.body["messages"][-1]["content"]
    assert paid == [500]


async def test_a_cancelled_call_has_a_result_in_the_history(hub, upstream, tmp_path):
    upstream.script("a", call_tools(("pay_slowly", {"ledger": str(tmp_path / "l"), "seconds": 1.5})), say("Hello."))
    async with hub.handle(request(agent="a", conversation="c")) as events:
        async for event in events:
            if isinstance(event, ToolUsed):
                break
    await ask(hub, agent="a", conversation="c")
    assert "may have had its effect" in results(upstream.calls("a")[1])[0]["error"]
    await ask(hub, agent="plain", conversation="c")
    assert results(upstream.calls("plain")[0]) == []


@pytest.mark.parametrize("budget", [20, 60, 100, 150])
async def test_trimming_never_parts_a_call_from_its_result(hub, upstream, settings, budget):
    settings.HUB_HISTORY_CHARS = budget
    upstream.script("a", *[call_tools(("find", {"query": "x" * 10})), say("Done.")] * 3, say("Bye."))
    for _ in range(4):
        await ask(hub, agent="a", conversation="c")
    assert len(results(upstream.calls("a")[-1])) == budget // 51


async def test_a_call_of_unknown_result_is_not_offered_to_the_model_to_retry(start_hub, upstream):
    upstream.script("b", call_tools(("stall", {})))
    record = await ask(await start_hub(llm("b", tools=["stall"])), agent="b")
    assert (record.outcome, len(record.parts[0].calls), "may have done part" in record.response) == ("failed", 1, True)


async def test_a_refusal_after_a_side_effect_owns_up_to_it_and_it_stays_in_the_history(hub, upstream):
    upstream.script("a", call_tools(("pay", {"amount": 5})), stream(delta(finish_reason="content_filter")), say("Hi."))
    assert "pay had already run" in (await ask(hub, agent="a", conversation="c")).response
    await ask(hub, agent="a", conversation="c")
    assert results(upstream.calls("a")[2]) == [{"paid": 5, "to": "supplier"}]


async def test_after_a_rejection_the_model_cannot_ask_again_by_itself(hub, upstream):
    upstream.script("a", call_tools(("pay", {"amount": 500})), say("It was rejected."))
    record = await ask(hub, agent="a", by=await stored_access())
    await hub.approvals.decide(record.parts[0].calls[0].id, approve=False, by="owner", admin=True)
    await hub.services.background.wait(5)
    assert "tools" not in upstream.calls("a")[1].body
