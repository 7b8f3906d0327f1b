import asyncio
import json
import uuid

import pytest
from django.utils import timezone

from agents.support import database
from routing.errors import Conflict
from routing.models import Approval, Decision, Exchange, Key, ToolCall
from tests.routing.gate.conftest import CALLER, LARGE, call, stored_access
from tests.support import eventually
from tests.support.hubs import configure, python, rows


@pytest.fixture
async def hub(start_hub):
    return await start_hub(CALLER, policies=[LARGE])


@pytest.fixture
async def pending(hub, paid):
    record = await call(hub, "pay", {"amount": 249}, by=await stored_access(), conversation="c")
    assert (record.outcome, paid) == ("awaiting_approval", [])
    return uuid.UUID(record.for_caller()["approvals"][0])


async def settled(pk):
    return await eventually(Approval.objects.filter(pk=pk).exclude(reply="").select_related("call").first)


async def test_the_tool_runs_with_its_arguments_and_the_agent_carries_on_as_the_caller(hub, pending, paid):
    await hub.approvals.decide(pending, approve=True, by="owner", admin=True)
    approval = await settled(pending)
    assert (paid, approval.decided_by) == ([249], "owner")
    assert json.loads(approval.reply.removeprefix("succeeded for shop: ")) == {"paid": 249, "to": "supplier"}
    (follow_on,) = await rows(Decision.objects.filter(follows=pending))
    assert (follow_on.id, follow_on.conversation, follow_on.caller) == (approval.follow_on, "c", "shop")
    assert [exchange.typed for exchange in await rows(Exchange.objects)] == [True, False]


async def test_many_clicks_on_two_hubs_run_it_once(start_hub, hub, pending, paid):
    other = await start_hub()
    clicks = [each.approvals.decide(pending, approve=True, by="owner", admin=True) for each in (hub, other) * 5]
    results = await asyncio.gather(*clicks, return_exceptions=True)
    assert sorted(type(result).__name__ for result in results) == ["Conflict"] * 9 + ["NoneType"]
    await settled(pending)
    assert (paid, len(await rows(Decision.objects.filter(follows=pending)))) == ([249], 1)


async def test_a_rejection_is_final(hub, pending, paid):
    await hub.approvals.decide(pending, approve=False, by="owner", admin=True)
    with pytest.raises(Conflict, match="already rejected by owner"):
        await hub.approvals.decide(pending, approve=True, by="teammate", admin=True)
    assert ((await settled(pending)).reply, paid) == ("rejected for shop: null", [])


async def test_an_approval_expires_and_the_caller_is_told(hub, pending, paid):
    await database.run(Approval.objects.update, expires=timezone.now())
    with pytest.raises(Conflict, match="expired"):
        await hub.approvals.decide(pending, approve=True, by="owner", admin=True)
    assert ((await settled(pending)).reply, paid) == ("expired for shop: null", [])


CHANGES = {
    "grant withdrawn": lambda: configure(python("caller")),
    "deny rule added": lambda: configure(policies=[{"name": "never", "tool": "pay", "effect": "deny"}]),
    "agent disabled": lambda: configure(CALLER | {"enabled": False}),
    "agent removed": lambda: configure(prune=True),
    "key revoked": lambda: database.run(Key.objects.update, revoked=timezone.now()),
    "key narrowed": lambda: database.run(Key.objects.update, agents=["another"]),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
async def test_a_change_made_meanwhile_wins(hub, pending, paid, change):
    await change()
    await hub.approvals.decide(pending, approve=True, by="owner", admin=True)
    (approval,) = await rows(Approval.objects.select_related("call"))
    assert (paid, approval.call.status, "approved, but not run" in approval.call.error) == ([], "refused", True)


def test_staff_see_characters_that_would_hide_or_reorder_an_argument():
    approval = Approval(call=ToolCall(args={"to": "é\u202e01\u200b"}))
    assert '"é\\u202e01\\u200b"' in approval.shown_args
    assert json.loads(approval.shown_args) == approval.call.args
