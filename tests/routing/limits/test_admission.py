import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hubsite.http.django_slots import AT_ONCE
from routing.errors import DatabaseDown, Limited
from routing.models import Exchange
from tests.support import wait_for
from tests.support.hubs import access, ask, python, without_table
from tests.support.ledger import Ledger


async def test_a_caller_over_its_limit_has_no_history_read(start_hub):
    hub, by = await start_hub(python("echo")), access(rate="2/day")
    for _ in range(2):
        await ask(hub, agent="echo", by=by, conversation="long")
    async with without_table(Exchange):
        with pytest.raises(Limited):
            await ask(hub, agent="echo", by=by, conversation="long")
        with pytest.raises(DatabaseDown):  # as for anyone whose history is read
            await ask(hub, agent="echo", by=access(2), conversation="long")


async def test_a_full_conversation_does_not_use_up_the_rate(start_hub, settings):
    settings.HUB_CONVERSATION_LIMIT = 1
    hub, by = await start_hub(python("echo")), access(rate="2/day")
    await ask(hub, agent="echo", by=by, conversation="full")
    for _ in range(3):
        with pytest.raises(Limited) as raised:
            await ask(hub, agent="echo", by=by, conversation="full")
        assert raised.value.code == "conversation_full"
    assert (await ask(hub, agent="echo", by=by, conversation="new")).outcome == "answered"


def test_a_spent_key_is_refused_before_its_large_body_is_parsed(fresh):
    fresh.start("--init", fresh.write({"agents": [python("echo")]})).populate({"main": {"rate": "1/day"}})
    fresh.chat("hello")
    assert fresh.post("/v1/chat/completions", data=json.dumps({"messages": [0] * 500_000})).status_code == 429


def test_slow_approvals_leave_the_pages_free(fresh, tmp_path):
    count, ledger = AT_ONCE + 2, Ledger(tmp_path)
    config = {"agents": [python("echo")], "policies": [{"name": "all", "tool": "pay_slowly", "effect": "approve"}]}
    fresh.start("--init", fresh.write(config)).populate({"main": {"tools": ["pay_slowly"]}, "admin": {"admin": True}})
    args = {"ledger": str(ledger.path), "seconds": 25}
    approvals = [fresh.post("/api/tools/pay_slowly", {"args": args}).json()["approval"] for _ in range(count)]
    with ThreadPoolExecutor(count) as pool:
        deciding = [pool.submit(fresh.post, f"/api/approvals/{each}/approve", key="admin") for each in approvals]
        wait_for(lambda: ledger.booked["paid"] == count)
        assert fresh.get("/login/", key=None).status_code == 200
        assert not any(each.done() for each in deciding)
        fresh.process.kill()
