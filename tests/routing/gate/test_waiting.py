"""What the asker and the agent can do about a call that waits."""

import asyncio
import json
import uuid

import pytest

from agents.base import Message
from agents.support import database
from routing.errors import Conflict, Forbidden, NotFound
from routing.models import Approval, Conversation, Decision, TurnTicket
from routing.request.request import Door, HubRequest
from tests.routing.gate.conftest import stored_access
from tests.support import eventually
from tests.support.hubs import DOOR, access, ask, llm, rows
from tests.support.ledger import AGENTS, APPROVED, CONFIRMED, POLICIES, Ledger
from tests.support.upstream import say


@pytest.fixture
async def hub(start_hub):
    return await start_hub(*AGENTS, llm("model"), policies=POLICIES)


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path)


@pytest.fixture
async def asker(hub):
    return await stored_access(tools=["book"])


@pytest.fixture
def tell(hub, asker):
    return lambda message, **fields: ask(hub, message, **{"by": asker, "agent": "clerk", "conversation": "c"} | fields)


@pytest.fixture
def request_of(tell, ledger):
    async def make(amount, order="A", **fields):
        record = await tell(ledger.message(order, amount), **fields)
        assert record.outcome == "awaiting_approval"
        return uuid.UUID(record.for_caller()["approvals"][0])

    return make


async def status_of(pk):
    return (await database.run(Approval.objects.get, pk=pk)).status


async def reported(pk):
    return await eventually(Approval.objects.filter(pk=pk).exclude(reply="").first)


async def test_the_same_call_joins_here_and_is_marked_elsewhere(hub, request_of, ledger):
    first, again = await request_of(APPROVED), await request_of(float(APPROVED))
    elsewhere, other = await request_of(APPROVED, conversation="d"), await request_of(APPROVED, "B")
    marks = {each.pk: each.duplicate_of for each in await rows(Approval.objects)}
    assert (again, marks) == (first, {first: None, elsewhere: first, other: None})
    await hub.approvals.decide(first, approve=True, by="owner", admin=True)
    assert ledger.booked == {"A": 1}


async def test_agents_see_what_is_waiting(request_of, tell, upstream):
    await request_of(APPROVED, "A17")
    assert (await tell("Where is it?")).response == "waiting: ['A17']"
    assert (await tell("Where is it?", conversation="d")).response == "waiting: []"
    upstream.script("model", say("Soon."))
    await tell("Where is it?", agent="model")
    last = upstream.calls("model")[0].body["messages"][-1]
    assert "A17" in last["content"].partition("waiting for approval")[2]


@pytest.mark.parametrize(
    "words",
    [
        "cancel that",
        "Never mind!",
        "I no longer want it",
        "don't book it",
        "Actually, please withdraw the booking",
        "no",
    ],
)
async def test_the_asker_withdraws_by_saying_so(hub, request_of, tell, ledger, words):
    pk = await request_of(APPROVED)
    assert "withdrawn" in (await tell(words)).response.lower()
    with pytest.raises(Conflict, match="withdrawn"):
        await hub.approvals.decide(pk, approve=True, by="owner", admin=True)
    assert ledger.booked == {}


@pytest.mark.parametrize(
    "words",
    [
        "don't cancel that",
        "Cancel my dentist appointment",
        "I don't have it",
        "I don't want to wait",
        'Translate "cancel that"',
        "yes",
    ],
)
async def test_other_words_leave_an_approval_waiting(request_of, tell, ledger, words):
    pk = await request_of(APPROVED)
    await tell(words)
    assert (await status_of(pk), ledger.booked) == ("pending", {})


async def test_only_the_asker_withdraws(hub, request_of, asker):
    pk = await request_of(APPROVED)
    with pytest.raises(NotFound):
        await hub.approvals.withdraw(pk, access(99).caller)
    await hub.approvals.withdraw(pk, asker.caller)
    assert (await reported(pk)).reply == "withdrawn"


async def test_deleting_a_conversation_withdraws_what_waits_and_it_stays_gone(hub, request_of, asker):
    pk = await request_of(APPROVED)
    await hub.delete_conversation(asker.caller, "c")
    await hub.approvals.sweep()
    assert (await status_of(pk), await rows(Conversation.objects)) == ("withdrawn", [])
    assert await rows(Decision.objects.filter(follows=pk)) == []


async def test_a_rejections_reason_reaches_the_asker(hub, request_of):
    pk = await request_of(APPROVED)
    await hub.approvals.decide(pk, approve=False, by="owner", admin=True, reason="No receipt")
    approval = await database.run(Approval.objects.select_related("call").get, pk=pk)
    assert approval.as_dict()["reason"] == approval.for_agent().reason == "No receipt"


async def test_a_client_with_its_own_history_hears_the_result_once(hub, request_of, tell, upstream):
    history = [Message("user", "earlier"), Message("assistant", "waiting")]
    pk = await request_of(APPROVED, history=[])
    await hub.approvals.decide(pk, approve=True, by="owner", admin=True)
    await reported(pk)
    upstream.script("model", say("Anything else?"))
    as_json = {"response_format": {"type": "json_object"}}
    replies = [await tell("any news?", agent="model", history=history, parameters=each) for each in (as_json, {}, {})]
    assert [reply.response for reply in replies] == ["Anything else?", "succeeded\n\nAnything else?", "Anything else?"]
    assert "succeeded" in json.dumps(upstream.calls("model")[1].body["messages"])


@pytest.mark.parametrize(
    ("words", "status"),
    [
        *[(words, "approved") for words in ("yes", "Yes, please.", "OK", "Yes, run it")],
        *[(words, "rejected") for words in ("no", "No thanks")],
        *[(words, "withdrawn") for words in ("yes, but only half", "yes?", '"yes"', "What time is it?")],
    ],
)
async def test_only_a_plain_yes_as_the_next_message_confirms(request_of, tell, ledger, words, status):
    pk = await request_of(CONFIRMED)
    await tell(words)
    await tell("yes")
    assert (await status_of(pk), ledger.booked["A"]) == (status, int(status == "approved"))


async def test_a_confirmation_is_the_askers_and_an_approval_is_not(hub, request_of, asker, ledger):
    to_approve, to_confirm = await request_of(APPROVED, "B"), await request_of(CONFIRMED)
    with pytest.raises(Forbidden):
        await hub.approvals.decide(to_confirm, approve=True, by="owner", admin=True, caller=access(99).caller)
    with pytest.raises(Forbidden):
        await hub.approvals.decide(to_approve, approve=True, by="shop", caller=asker.caller)
    await hub.approvals.decide(to_confirm, approve=True, by="shop", caller=asker.caller)
    assert ledger.booked == {"A": 1}


async def test_a_yes_in_another_conversation_confirms_nothing(request_of, tell, ledger):
    pk = await request_of(CONFIRMED)
    await tell("hello", conversation="d")
    await tell("yes", conversation="d")
    assert (await status_of(pk), ledger.booked) == ("pending", {})


async def test_policies_see_the_route_of_a_direct_call(start_hub, ledger):
    direct = {"name": "direct", "tool": "*", "when": 'route.stage == "direct" && !route.inferred', "effect": "deny"}
    hub = await start_hub(*AGENTS, policies=[direct])
    asker = await stored_access(tools=["book"])
    call, _ = await hub.call_tool(asker, "book", ledger.args("direct"), DOOR)
    await ask(hub, ledger.message("named"), agent="clerk", by=asker)
    assert (call.policy, ledger.booked) == ("direct", {"named": 1})


async def said_after(tell, history, message):
    """Sends `message` as a stateless client does, and returns its history afterwards."""
    record = await tell(message, conversation="", history=history)
    return [*history, Message("user", message), Message("assistant", record.response)]


async def test_a_repeated_yes_does_not_reach_the_twin_of_a_regenerated_reply(tell, ledger):
    histories = [await said_after(tell, [], ledger.message(amount=CONFIRMED)) for _ in range(2)]
    for history in histories:
        await said_after(tell, history, "yes")
    assert ledger.booked == {"A": 1}


async def test_a_client_that_trims_its_history_can_still_withdraw(tell, ledger):
    history = await said_after(tell, await said_after(tell, [], "hello"), ledger.message(amount=APPROVED))
    assert "Withdrawn" in (await said_after(tell, history[2:], "cancel that"))[-1].text


async def test_a_conversation_is_not_deleted_in_mid_turn(hub, tell, asker, ledger):
    turn = asyncio.create_task(tell(ledger.message(before=0.5)))
    await eventually(TurnTicket.objects.first)
    with pytest.raises(Conflict, match="still being written"):
        await hub.delete_conversation(asker.caller, "c")
    await turn


@pytest.mark.parametrize("words", ["never mind", "no", "cancel that", "withdraw the booking"])
async def test_words_do_not_reach_a_call_from_an_earlier_reply(request_of, tell, words):
    pk = await request_of(APPROVED)
    await tell("hello")
    await tell(words)
    assert await status_of(pk) == "pending"


async def test_words_withdraw_only_the_call_that_the_last_reply_showed(request_of, tell):
    first, second = await request_of(APPROVED, "A17"), await request_of(APPROVED, "B22")
    await tell("Cancel that")
    assert (await status_of(first), await status_of(second)) == ("pending", "withdrawn")


@pytest.mark.parametrize("words", ["What time is it?", "yes, but only half"])
async def test_a_reply_says_that_its_message_dropped_a_confirmation(request_of, tell, words):
    await request_of(CONFIRMED, "A17")
    notice, answer = (await tell(words)).response.split("\n\n")
    assert (notice.startswith("Not confirmed"), "A17" in notice, answer) == (True, True, "waiting: []")


async def test_a_reply_in_a_set_format_stays_in_it_when_a_confirmation_is_dropped(request_of, tell, upstream):
    pk = await request_of(CONFIRMED)
    upstream.script("model", say("{}"))
    reply = await tell("hello", agent="model", parameters={"response_format": {"type": "json_object"}})
    assert (reply.response, await status_of(pk)) == ("{}", "withdrawn")


async def test_a_door_with_only_text_hears_of_an_approved_call_in_its_next_reply(hub, request_of, asker):
    pk = await request_of(APPROVED)
    await hub.approvals.decide(pk, approve=True, by="owner", admin=True)
    await reported(pk)
    request = HubRequest(asker, "any news?", Door("line"), "c", "clerk")
    replies = [(await hub.handle(request).collect()).response for _ in range(2)]
    assert replies == ["succeeded\n\nwaiting: []", "waiting: []"]
