"""Hand-overs, consultations and tokens, when something else happens while they are under way."""

import asyncio

import pytest
from django import db

from agents import HandOver, agent
from agents.support import database
from routing.models import Conversation, Exchange, Key, ToolCall, TurnToken
from routing.request.events import Done, Progressed
from routing.request.request import Door, HubRequest
from tests.routing.marks import office
from tests.routing.pipeline import colleagues  # noqa: F401
from tests.routing.pipeline.test_hand_over import TO_HR, offered
from tests.routing.pipeline.test_turn_tokens import MAIL, Buyer, start  # noqa: F401
from tests.support.hubs import SERVICE, llm, logged, python, request, rows
from tests.support.upstream import call_tools, error, say

PAGE = Door("page", carries_files=True, shows_conversation=True)


def after(work, response):
    """Return a response that first does some work on the database."""

    async def respond(request):
        await asyncio.to_thread(work)
        return await response(request)

    return respond


async def test_what_reaches_a_private_agent_at_the_second_hand_over_is_private_from_the_first(
    start_hub, upstream, tell
):
    upstream.script("desk", call_tools(("hand_over", {"agent": "helpdesk"}), text="Sorry about your illness."))
    upstream.script("helpdesk", TO_HR)
    chain = [llm("desk", hands_over_to=["helpdesk"]), llm("helpdesk", hands_over_to=["hr"]), llm("hr", private=True)]
    hub = await start_hub(*chain, llm("writer"))
    await tell(hub, "desk", "I am ill")
    await tell(hub, "writer", "Write a poem")
    assert upstream.calls("writer")[0].body["messages"] == [{"role": "user", "content": "Write a poem"}]


async def test_the_stand_in_of_a_private_receiver_does_not_hand_over(start_hub, upstream, tell):
    upstream.script("helpdesk", TO_HR)
    upstream.script("hr", error(500))
    hr, spare = llm("hr", private=True, stand_in="spare"), llm("spare", hands_over_to=["writer"])
    await tell(await start_hub(llm("helpdesk", hands_over_to=["hr"]), hr, spare, llm("writer")), "helpdesk", "I am ill")
    assert offered(upstream.calls("spare")[0]) == []


async def test_a_message_that_its_receiver_refused_is_not_sent_again(start_hub, upstream, tell):
    upstream.script("helpdesk", TO_HR)
    upstream.script("hr", error(400, "This model's maximum context length is 8192 tokens"), say("Hello."))
    hub = await start_hub(llm("helpdesk", hands_over_to=["hr"]), llm("hr"))
    assert (await tell(hub, "helpdesk", "A very long message")).outcome == "refused"
    await tell(hub, "hr", "Hi")
    assert upstream.calls("hr")[-1].body["messages"] == [{"role": "user", "content": "Hi"}]


async def test_a_message_leaves_the_database_before_an_unlogged_receiver_gets_it(start_hub, tell):
    """A crash in the receiver's turn would otherwise leave it there."""
    passer = python("passer", tools=["count_words"], hands_over_to=["hr"])
    hub = await start_hub(passer, python("hr", "ponderer", log_text=False))
    async with hub.handle(HubRequest(tell.access, "count my payslip hr", PAGE, agent="passer")) as stream:
        async for event in stream:
            if isinstance(event, Progressed):
                stored = [await rows(model.objects.values()) for model in (ToolCall, Exchange, Conversation)]
                exchanges = await rows(Exchange.objects)
                await hub.services.unlogged.restore(exchanges)
                stream.stop()
    assert (all(stored), "payslip" in str(stored)) == (True, False)
    assert [each.message for each in exchanges] == ["count my payslip hr"]


@pytest.mark.parametrize(
    "call", [("hand_over", {"agent": "hr"}), ("consult", {"agent": "hr", "question": "May we?"})], ids=lambda c: c[0]
)
async def test_an_agent_that_the_caller_has_lost_in_mid_turn_is_not_reached(start_hub, upstream, tell, call):
    upstream.script("helpdesk", after(lambda: Key.objects.update(agents=["helpdesk"]), call_tools(call)), say("No."))
    await tell(await start_hub(llm("helpdesk", hands_over_to=["hr"], consults=["hr"]), llm("hr")), "helpdesk", "Hi")
    assert upstream.calls("hr") == []


async def test_a_trusted_agent_still_knows_what_it_read_in_a_turn_that_was_retried(start, upstream, tell):  # noqa: F811
    buyer = Buyer(upstream, ("read_inbox", {}))
    hub = await start(buyer, trusted=True)
    first = await tell(hub, "buyer", "Look at my mail")
    buyer.calls.append(MAIL)
    await tell(hub, "buyer", "Look at my mail", retry_of=first.id)
    assert (buyer.made, office.sent) == (["succeeded", "waiting"], [])


async def test_a_turn_whose_calls_cannot_be_read_back_may_have_read_and_done_anything(
    start,  # noqa: F811
    upstream,
    tell,
    monkeypatch,
):
    def fail(token, snapshot):
        raise db.OperationalError("the database is away")

    monkeypatch.setattr("routing.gate.remote_calls.end_turn", fail)
    hub = await start(Buyer(upstream, MAIL, ("read_inbox", {})), trusted=True, side_effects=False)
    reply = await tell(hub, "buyer", "Order it")
    assert (reply.may_have_acted, reply.marks.sources) == (True, ("buyer",))
    assert await database.run(TurnToken.live().count) == 0


async def test_a_token_follows_a_rename_and_not_its_agents_old_name(start, upstream, tell):  # noqa: F811
    async def swap_names(buyer):
        await database.run(SERVICE.change_agent, "buyer", {"name": "shopper"})
        await database.run(SERVICE.change_agent, "cashier", {"name": "buyer"})
        await buyer.worker.services.config.refresh()

    buyer = Buyer(upstream, ("my_leave", {}), ("charge", {"card": 1}), before=swap_names)
    await tell(await start(buyer, llm("cashier", tools=["charge"])), "buyer", "Order it")
    assert buyer.made == ["succeeded", "refused"]


async def test_a_stop_between_a_hand_over_and_its_receiver_still_leaves_a_decision(start_hub):
    is_asked, is_leaving, may_leave = asyncio.Event(), asyncio.Event(), asyncio.Event()

    @agent("hasty")
    async def hasty(text, turn):
        question = asyncio.ensure_future(turn.consult("lingerer", text))
        await is_asked.wait()
        question.cancel()
        raise HandOver("echo")

    @agent("lingerer")
    async def lingerer(text, turn):
        is_asked.set()
        try:
            await asyncio.Event().wait()
        finally:
            is_leaving.set()
            await may_leave.wait()

    asker = python("hasty", consults=["lingerer"], hands_over_to=["echo"])
    hub = await start_hub(asker, python("lingerer"), python("echo"))
    async with hub.handle(request(agent="hasty")) as stream:
        await is_leaving.wait()
        stream.stop()
        may_leave.set()
        (done,) = [event async for event in stream if isinstance(event, Done)]
    assert [part.outcome for part in (await logged(done.draft)).parts] == ["handed_over", "cancelled"]
