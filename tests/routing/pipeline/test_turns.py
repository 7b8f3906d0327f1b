"""Turns in one conversation, and what a turn may still do."""

import asyncio
import json
import threading

import pytest
from django.utils import timezone

from agents.support import database
from routing.errors import Conflict
from routing.models import Key, ToolCall
from routing.request.retry import retry_request
from tests.routing.gate.conftest import stored_access
from tests.support import eventually
from tests.support.hubs import DOOR, access, ask, llm, python, rows
from tests.support.ledger import AGENTS, Ledger
from tests.support.upstream import say


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path)


async def test_waiting_loses_no_update_and_counts_against_no_timeout_or_breaker(start_hub):
    hub = await start_hub(python("counter", timeout=0.15, breaker={"failures": 1}))
    records = await asyncio.gather(*[ask(hub, agent="counter", conversation="c") for _ in range(15)])
    assert sorted(int(record.response) for record in records) == list(range(1, 16))


async def test_models_that_cannot_act_overlap(start_hub, upstream):
    hub = await start_hub(llm("model"))
    upstream.script("model", say(go_on := threading.Event(), "slow"), say("quick"))
    slow = asyncio.create_task(ask(hub, agent="model", conversation="c"))
    await eventually(lambda: upstream.calls("model"))
    assert (await ask(hub, agent="model", conversation="c")).response == "quick"
    assert not slow.done()
    go_on.set()
    assert (await slow).response == "slow"


async def test_a_key_revoked_in_mid_turn_calls_no_more_tools(start_hub, ledger):
    hub = await start_hub(*AGENTS)
    turn = asyncio.create_task(ask(hub, ledger.message(held=True), agent="clerk", by=await stored_access()))
    await eventually(lambda: ledger.clerks_at_work)
    await database.run(Key.objects.update, revoked=timezone.now())
    ledger.release()
    assert ((await turn).outcome, ledger.booked) == ("refused", {})
    assert [call.status for call in await rows(ToolCall.objects)] == ["refused"]


async def test_retry_answers_the_last_message_in_its_own_context_and_only_once(start_hub):
    hub = await start_hub(python("recall"))
    first, last = [await ask(hub, text, agent="recall", conversation="c") for text in ("one", "two")]

    def retry(record):
        return retry_request(access(), DOOR, "c", record.id, "", hub.services.unlogged)

    with pytest.raises(Conflict):
        await retry(first)
    request = await retry(last)
    assert (await hub.handle(request).collect()).response == last.response
    assert (await hub.handle(request).collect()).outcome == "refused"
    history = json.loads((await ask(hub, agent="recall", conversation="c")).response)
    assert [text for role, text in history if role == "user"].count("two") == 1


async def test_a_reply_that_acted_cannot_be_retried(start_hub, ledger):
    hub = await start_hub(*AGENTS)
    record = await ask(hub, ledger.message(), agent="clerk", conversation="c")
    with pytest.raises(Conflict):
        await retry_request(access(), DOOR, "c", record.id, "", hub.services.unlogged)
