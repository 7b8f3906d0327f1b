"""A remote agent calls its tools, on another worker, with the token of its turn."""

import asyncio
from dataclasses import replace

import pytest
from aiohttp import web

from agents.support import database
from routing.errors import Forbidden, Unauthenticated
from routing.models import Approval, Key, ToolCall, TurnTicket, TurnToken
from tests.routing.marks import office
from tests.support import eventually
from tests.support.hubs import DOOR, llm, request, rows
from tests.support.upstream import call_tools, error, say

MAIL = ("mail", {"to": "supplier"})


class Buyer:
    """It makes the given calls in its first turn, and answers with each one's status."""

    def __init__(self, upstream, *calls, before=None, then=None):
        self.tokens, self.made, self.worker = [], [], None
        self.calls, self._before, self._then, self._loop = list(calls), before, then, asyncio.get_running_loop()
        self._url = f"{upstream.root}/buyer"
        upstream.script("buyer", self._respond)

    def spec(self, **fields):
        tools, headers = ["read_inbox", "my_leave", "mail"], {"X-Hub-Token": "{turn_token}"}
        return {"name": "buyer", "kind": "http", "url": self._url, "tools": tools, "headers": headers, **fields}

    async def call(self, name, args):
        access = await self.worker.authenticate(self.tokens[-1], takes_turn_token=True)
        return (await self.worker.call_tool(access, name, args, DOOR))[0]

    async def _respond(self, received):
        self.tokens.append(received.headers["X-Hub-Token"])
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._work(), self._loop))
        return await self._then(received) if self._then else web.json_response({"response": "Done."})

    async def _work(self):
        if self._before:
            await self._before(self)
        while self.calls:
            self.made.append((await self.call(*self.calls.pop(0))).status)


@pytest.fixture
def start(start_hub):
    async def start(buyer, *others, policies=None, **fields):
        hub = await start_hub(buyer.spec(**fields), *others, policies=policies)
        buyer.worker = await start_hub()
        return hub

    return start


@pytest.mark.parametrize(
    ("trusted", "calls", "statuses"),
    [
        (False, [("my_leave", {}), ("charge", {"card": 1}), MAIL], ["succeeded", "refused", "waiting"]),
        (True, [MAIL], ["succeeded"]),
        (True, [("read_inbox", {}), MAIL], ["succeeded", "waiting"]),
    ],
)
async def test_its_calls_have_its_own_grants_and_belong_to_the_decision(
    start, upstream, tell, trusted, calls, statuses
):
    buyer = Buyer(upstream, *calls)
    reply = await tell(await start(buyer, trusted=trusted), "buyer", "Order it")
    assert buyer.made == statuses == [call.status for call in reply.parts[0].calls]
    stored = {(call.decision, call.agent, call.owner) for call in await rows(ToolCall.objects)}
    assert stored == {(reply.id, "buyer", tell.access.caller.id)}


async def test_the_asker_is_asked_and_the_agent_hears_the_result(start, upstream, tell):
    buyer = Buyer(upstream, MAIL)
    hub = await start(buyer, policies=[{"name": "finance", "tool": "mail", "effect": "approve"}])
    assert "confirm: run `mail`" in (await tell(hub, "buyer", "Order it")).response
    (pk,) = (await tell(hub, "buyer", "yes")).for_caller()["approvals"]
    assert office.sent == []
    await buyer.worker.approvals.decide(pk, approve=True, by="owner", admin=True)
    await eventually(Approval.objects.filter(reply="Done.").exists)
    assert (office.sent, len(set(buyer.tokens))) == (["supplier"], 2)
    assert "has run" in upstream.calls("buyer")[-1].body["message"]


async def test_the_token_ends_with_the_turn_even_for_a_call_that_is_under_way(start, upstream, tell):
    kept = []

    async def keep_access(buyer):
        kept.append(await buyer.worker.authenticate(buyer.tokens[0], takes_turn_token=True))

    buyer = Buyer(upstream, before=keep_access)
    await tell(await start(buyer, trusted=True), "buyer", "Order it")
    with pytest.raises(Unauthenticated):
        await buyer.call(*MAIL)
    with pytest.raises(Unauthenticated):
        await buyer.worker.call_tool(kept[0], *MAIL, DOOR)
    assert (office.sent, await rows(ToolCall.objects), await rows(TurnToken.objects)) == ([], [], [])


@pytest.mark.parametrize("loss", ["its worker dies", "the key is revoked"])
async def test_the_token_is_no_better_than_its_request_and_its_caller(start, upstream, tell, loss):
    refusals = []

    async def lose(buyer):
        if loss == "its worker dies":
            await database.run(TurnTicket.objects.all().delete)
        else:
            await database.run(Key.objects.update, revoked="2026-01-01T00:00Z")
        with pytest.raises(Unauthenticated) as refusal:
            await buyer.call(*MAIL)
        refusals.append(refusal)

    await tell(await start(Buyer(upstream, before=lose), trusted=True), "buyer", "Order it")
    assert (len(refusals), office.sent) == (1, [])


async def test_the_token_opens_nothing_else(start, upstream, tell):
    refusals = []

    async def try_more(buyer):
        with pytest.raises(Forbidden) as elsewhere:
            await buyer.worker.authenticate(buyer.tokens[0])
        access = await buyer.worker.authenticate(buyer.tokens[0], takes_turn_token=True)
        with pytest.raises(Forbidden) as message:
            buyer.worker.handle(request(by=access))
        with pytest.raises(Forbidden) as another_user:
            access.on_behalf_of("another")
        refusals.extend([elsewhere, message, another_user])

    await tell(await start(Buyer(upstream, before=try_more)), "buyer", "Order it")
    assert len(refusals) == 3


async def test_its_calls_need_no_place_under_the_callers_limits(start, upstream, tell):
    buyer = Buyer(upstream, ("my_leave", {}))
    hub = buyer.worker = await start(buyer)
    await database.run(Key.objects.update, concurrency=1)
    await tell(hub, "buyer", "Order it", by=replace(tell.access, concurrency=1))
    assert buyer.made == ["succeeded"]


async def test_no_stand_in_repeats_what_a_failed_agent_did_with_its_token(start, upstream, tell):
    buyer = Buyer(upstream, MAIL, then=error(500))
    hub = await start(buyer, llm("spare"), trusted=True, side_effects=False, stand_in="spare")
    assert ((await tell(hub, "buyer", "Order it")).outcome, upstream.calls("spare")) == ("failed", [])


async def test_a_consulted_agents_token_only_reads(start, upstream, tell):
    upstream.script("helpdesk", call_tools(("consult", {"agent": "buyer", "question": "Well?"})), say("OK."))
    buyer = Buyer(upstream, ("my_leave", {}), MAIL)
    hub = await start(buyer, llm("helpdesk", consults=["buyer"]), trusted=True, side_effects=False)
    await tell(hub, "helpdesk", "Ask the buyer")
    assert (buyer.made, office.sent) == (["succeeded", "refused"], [])
