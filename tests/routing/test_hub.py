import asyncio
import json

import pytest
from channels.layers import get_channel_layer
from hypothesis import given
from hypothesis import strategies as st

from agents.base import Message
from agents.models import AgentConfig
from agents.support import database
from routing.conversations.history import trim
from routing.errors import Limited, Unavailable, UnknownAgent
from routing.journal import feed
from routing.limits.errors import ConversationFull, RateLimited
from routing.limits.rate_windows import RateWindows
from routing.models import Decision, Exchange
from routing.pipeline.journal_rows import journal_entry
from routing.request.events import Done, TextChunk
from routing.request.request import HubRequest
from routing.support.rate import Rate
from tests.support import eventually
from tests.support.hubs import DOOR, access, ask, configure, llm, logged, python, request, rows, without_table
from tests.support.upstream import error


async def test_the_decision_explains_the_request(start_hub, upstream):
    hub = await start_hub(llm("poet", examples=["Write a poem", "Compose a sonnet"]), llm("maths", examples=["Add up"]))
    decision = await logged(await ask(hub, "Write a poem about cats"))
    assert (decision.message, decision.response) == ("Write a poem about cats", "poet speaking")
    assert (decision.intent, decision.stage, decision.outcome) == ("poet", "local", "answered")
    assert '"Write a poem"' in decision.reason
    assert [candidate.agent for candidate in decision.parts[0].candidates] == ["poet", "maths"]
    assert (decision.input_tokens, decision.output_tokens, decision.cost) == (11, 7, 0.002)
    assert 0 < decision.route_ms <= decision.first_text_ms <= decision.total_ms
    assert [step["name"] for step in decision.steps][-2:] == ["invoke_agent poet", "chat poet"]


async def test_the_decision_is_committed_before_the_final_event(start_hub):
    hub = await start_hub(python("echo"))
    async with hub.handle(request(agent="echo")) as events:
        assert [len(await rows(Decision.objects)) async for event in events if isinstance(event, Done)] == [1]


async def test_a_decision_that_cannot_be_committed_has_no_final_event(start_hub):
    hub = await start_hub(python("echo"))
    seen = []

    async def listen():
        async with hub.handle(request(agent="echo")) as events:
            async for event in events:
                seen.append(type(event))

    async with without_table(Decision):
        with pytest.raises(Unavailable):
            await listen()
    assert TextChunk in seen
    assert Done not in seen


async def test_a_request_that_is_stopped_at_once_still_leaves_its_decision(start_hub):
    stream = (await start_hub(python("echo", examples=["hello"]))).handle(request())
    stream.stop()
    assert (await logged(await stream.collect())).outcome == "cancelled"


async def test_one_unwritable_record_does_not_fail_its_batch(start_hub):
    hub = await start_hub(python("echo"))
    first, second = [journal_entry(await ask(hub, agent="echo"), hub.snapshot) for _ in range(2)]
    await database.run(
        lambda: (Decision.objects.filter(pk=second.decision.pk).delete(), Exchange.objects.all().delete())
    )
    results = await asyncio.gather(
        hub.services.journal.write(first), hub.services.journal.write(second), return_exceptions=True
    )
    assert isinstance(results[0], Unavailable)
    assert results[1] is None


async def test_the_hubs_notices_are_not_passed_to_agents_as_history(start_hub):
    hub = await start_hub(llm("poet"), python("recall"))
    await ask(hub, "a poem", agent="poet", conversation="c")
    assert json.loads((await ask(hub, agent="recall", conversation="c")).response) == [["user", "a poem"]]


async def test_spans_nest_in_one_trace_that_reaches_the_provider(start_hub, upstream, spans):
    upstream.script("a", error(500))
    record = await ask(
        await start_hub(llm("a", examples=["a private message"], stand_in="b"), llm("b")), "a private message"
    )
    names = {span.context.span_id: span.name for span in spans()}
    assert {span.name: span.parent and names[span.parent.span_id] for span in spans()} == {
        "hub request": None,
        "classify": "hub request",
        "classify local": "classify",
        "invoke_agent a": "hub request",
        "chat a": "invoke_agent a",
        "invoke_agent b": "hub request",
        "chat b": "invoke_agent b",
    }
    assert {f"{span.context.trace_id:032x}" for span in spans()} == {record.trace_id}
    assert {span.name for span in spans() if not span.status.is_ok} == {"invoke_agent a", "chat a"}
    assert names[int(upstream.calls("b")[0].headers["traceparent"].split("-")[2], 16)] == "chat b"
    assert "private" not in "".join(span.to_json() for span in spans())


async def test_keywords_and_a_split_have_spans_when_there_are_any(start_hub, spans):
    hub = await start_hub(python("a", "echo", keywords=["parcel"]), python("b", "echo", keywords=["poem"]))
    await ask(hub, "Where is my parcel and write me a poem")
    names = {span.context.span_id: span.name for span in spans()}
    parents = {span.name: names[span.parent.span_id] for span in spans() if span.parent}
    assert (parents["classify keyword"], parents["classify split"]) == ("classify", "classify")


async def test_decisions_and_breaker_changes_reach_the_feed(start_hub):
    hub, layer = await start_hub(python("crashes", keywords=["hello"], breaker={"failures": 1})), get_channel_layer()
    await layer.group_add(feed.GROUP, channel := await layer.new_channel())
    await ask(hub)
    items = []
    while len(items) < 2:
        items += json.loads((await asyncio.wait_for(layer.receive(channel), 5))["text"])["items"]
    await layer.flush()
    assert (items[0]["breaker"], items[1]["outcome"]) == ("open", "unavailable")


async def test_a_running_hub_follows_its_configuration(start_hub):
    hub = await start_hub(python("echo", examples=["repeat after me"]))
    await configure(python("parrot", examples=["feed the bird"]))
    await eventually(lambda: "parrot" in hub.services.trainer.model.agents)
    assert (await ask(hub, "feed the bird")).parts[0].agent == "parrot"

    model = hub.services.trainer.model
    await database.run(AgentConfig.objects.filter(name="parrot").update, enabled=False)
    await eventually(lambda: "parrot" not in hub.snapshot.routable)
    assert (await ask(hub, "feed the bird")).outcome == "unmatched"
    assert hub.services.trainer.model is model
    with pytest.raises(UnknownAgent, match="disabled"):
        await ask(hub, agent="parrot")


async def test_after_a_switch_the_new_agent_sees_what_was_said(start_hub):
    hub = await start_hub(python("echo"), python("recall"))
    first = await ask(hub, "one", agent="echo")
    second = await ask(hub, "two", agent="recall", conversation=first.conversation)
    assert json.loads(second.response) == [["user", "one"], ["assistant", "echo: one"]]


async def test_the_same_conversation_id_is_another_conversation_for_another_caller(start_hub):
    hub = await start_hub(python("echo"), python("recall"))
    await ask(hub, "mine", agent="echo", conversation="thread")
    assert (await ask(hub, agent="recall", conversation="thread", by=access(2))).response == "[]"


async def test_a_refused_message_is_not_sent_again_as_history(start_hub):
    hub = await start_hub(python("refuses"), python("recall"))
    await ask(hub, "flagged", agent="refuses", conversation="c")
    assert (await ask(hub, agent="recall", conversation="c")).response == "[]"


async def test_history_drops_its_oldest_exchanges_to_fit_the_budget(start_hub, settings):
    settings.HUB_HISTORY_CHARS = 45
    hub = await start_hub(python("parrot"), python("recall"))
    for letter in "abc":
        await ask(hub, letter * 10, agent="parrot", conversation="c")
    recalled = json.loads((await ask(hub, agent="recall", conversation="c")).response)
    assert [text[0] for _, text in recalled] == list("bbcc")


@given(st.lists(st.tuples(st.integers(1, 300), st.integers(1, 300)), min_size=1), st.integers(0, 500))
def test_trimmed_history_fits_and_keeps_the_last_exchange(sizes, budget):
    exchanges = [[Message("user", "u" * asked), Message("assistant", "a" * said)] for asked, said in sizes]
    kept = trim({len(sizes) - age: exchange for age, exchange in enumerate(exchanges)}, budget)
    assert sum(len(message.text) for message in kept) <= budget
    assert [message.role for message in kept] == ["user", "assistant"] * (len(kept) // 2)
    assert kept or budget < 20


async def test_a_caller_over_its_rate_leaves_one_textless_decision(start_hub):
    hub, limited = await start_hub(python("echo")), access(rate="5/minute")
    results = await asyncio.gather(*[ask(hub, agent="echo", by=limited) for _ in range(20)], return_exceptions=True)
    assert sum(isinstance(result, RateLimited) for result in results) == 15
    assert [row.message for row in await rows(Decision.objects.filter(outcome="limited"))] == [""]
    assert (await ask(hub, agent="echo", by=access(2, "5/minute"))).outcome == "answered"


async def test_the_conversation_cap_is_exact_and_a_refusal_uses_no_rate(start_hub, settings):
    settings.HUB_CONVERSATION_LIMIT = 5
    hub, by = await start_hub(python("echo")), access(rate="6/minute")
    await ask(hub, agent="echo", conversation="c", by=by)
    burst = [ask(hub, agent="echo", conversation="c", by=by) for _ in range(20)]
    results = await asyncio.gather(*burst, return_exceptions=True)
    assert sum(not isinstance(result, Limited) for result in results) == 4
    assert (await ask(hub, agent="echo", by=by)).outcome == "answered"
    with pytest.raises(ConversationFull, match="Start a new conversation"):
        await ask(await start_hub(), agent="echo", conversation="c")


async def test_a_burst_within_the_rate_is_told_that_the_conversation_is_full(start_hub, settings):
    settings.HUB_CONVERSATION_LIMIT = 5
    hub = await start_hub(python("echo"))
    await ask(hub, agent="echo", conversation="c")
    burst = [ask(hub, agent="echo", conversation="c") for _ in range(20)]
    results = await asyncio.gather(*burst, return_exceptions=True)
    assert sum(isinstance(result, ConversationFull) for result in results) == 16


def test_the_window_moves_and_says_when_there_is_room():
    windows, rate = RateWindows(), Rate.parse("2 per Minute")
    quotas = [windows.take("a", rate, now) for now in (0, 20, 30, 59.5, 60, 61)]
    assert [(quota.granted, quota.remaining, quota.reset) for quota in quotas] == [
        (True, 1, 60),
        (True, 0, 40),
        (False, 0, 30),
        (False, 0, 1),
        (True, 0, 20),
        (False, 0, 19),
    ]


async def test_a_split_message_is_one_decision_and_one_part_failing_does_not_lose_the_other(start_hub, spans):
    hub = await start_hub(python("breaks_midway", keywords=["first"]), python("echo", keywords=["second"]))
    async with hub.handle(request("do the first and then do the second")) as stream:
        events = [event async for event in stream]
    record = events[-1].draft
    assert [(part.agent, part.outcome) for part in record.parts] == [("breaks_midway", "failed"), ("echo", "answered")]
    assert record.response == "The first half\n\necho: do the second"
    assert "".join(event.text for event in events if isinstance(event, TextChunk)) == record.response
    assert len(await rows(Decision.objects)) == len({span.context.trace_id for span in spans()}) == 1


async def test_a_follow_up_goes_to_the_chosen_agent_across_a_stand_in_and_a_thank_you(start_hub):
    hub = await start_hub(
        llm("poet", examples=["Write a poem"], stand_in="echo"), python("echo", examples=["Repeat after me"])
    )
    await ask(hub, "Write a poem", conversation="c")
    await ask(hub, "thanks", agent="fallback", conversation="c")
    verdict = (await ask(hub, "shorter", conversation="c")).summary_fields()
    assert (verdict["intent"], verdict["stage"]) == ("poet", "follow_up")


async def test_a_request_that_is_stopped_before_it_is_admitted_still_says_why(start_hub):
    hub = await start_hub(python("echo"))
    stream = hub.handle(HubRequest(access(), "hello", DOOR, agent="echo"))
    stream.stop("Restarting.")
    with pytest.raises(Unavailable, match="Restarting"):
        await stream.collect()
