"""No path lets a caller spend what their budget does not count."""

import asyncio
import threading
from contextlib import suppress

import pytest

from agents.support import database
from routing.errors import Unavailable, Unpriced
from routing.limits.errors import OverBudget
from routing.models import Approval, Charge, Decision
from tests.routing.gate.conftest import paid, stored_access  # noqa: F401
from tests.routing.spend.test_spend import PRICE, using
from tests.support import eventually
from tests.support.hubs import access, ask, configure, llm, python, request, rows
from tests.support.upstream import HANG, call_tools, delta, stream

ASKS = {"name": "asks", "tool": "pay", "effect": "confirm"}
BUDGETED = access(7, daily_cost=100)


async def never_answers(request):
    await asyncio.sleep(60)


@pytest.mark.parametrize(
    ("limits", "calls", "named"), [({"daily_cost": 0.005}, 3, "budget"), ({"rate": "2/minute"}, 2, "Too many")]
)
async def test_the_turn_after_a_yes_is_admitted_like_any_other(start_hub, upstream, paid, limits, calls, named):  # noqa: F811
    upstream.script("spender", call_tools(("pay", {"amount": 1})))
    hub = await start_hub(llm("spender", tools=["pay"]), policies=[ASKS])
    asker = await stored_access(**limits)
    await ask(hub, agent="spender", by=asker)
    for _ in range(calls):
        (approval,) = await rows(Approval.pending())
        await hub.approvals.decide(approval.pk, approve=True, by="shop", caller=asker.caller)
        told = await eventually(Approval.objects.filter(pk=approval.pk).exclude(reply="").first)
    assert (len(upstream.calls("spender")), len(paid), await rows(Approval.pending())) == (calls, calls, [])
    assert ("has run" in told.reply, named in told.reply) == (True, True)
    assert (await database.run(Decision.objects.get, pk=told.follow_on)).outcome == "limited"


async def test_a_typed_yes_over_a_limit_runs_its_call_and_no_model(start_hub, upstream, paid):  # noqa: F811
    upstream.script("spender", call_tools(("pay", {"amount": 1})))
    hub = await start_hub(llm("spender", tools=["pay"]), policies=[ASKS])
    asked = {"agent": "spender", "conversation": "c", "by": await stored_access(daily_cost=0.001)}
    await ask(hub, **asked)
    reply = await ask(hub, "yes", **asked)
    assert (paid, len(upstream.calls("spender")), "budget" in reply.response) == ([1], 1, True)
    with pytest.raises(OverBudget):
        await ask(hub, "yes", **asked)


@pytest.mark.parametrize("mid_reply", [True, False])
async def test_routing_is_charged_though_its_caller_has_left(start_hub, upstream, settings, mid_reply):
    settings.HUB_ROUTER_MODEL = "router"
    sent = threading.Event()
    upstream.script("router", stream(delta('{"agent": "'), sent.set, HANG) if mid_reply else never_answers)
    hub = await start_hub(llm("twin", model="router", price=PRICE, description="Anything at all"))
    routing = asyncio.create_task(hub.route(request("hmm")))
    await eventually(sent.is_set if mid_reply else lambda: upstream.calls("router"))
    routing.cancel()
    with suppress(asyncio.CancelledError):
        await routing
    charge = await eventually(Charge.objects.first, 5)
    assert (charge.agent, charge.cost > 0) == ("(router)", True)


async def test_a_call_is_charged_though_its_caller_left_before_the_provider_began_to_answer(start_hub, upstream):
    upstream.script("model", never_answers)
    hub = await start_hub(llm("model", price=PRICE))
    async with hub.handle(request("word " * 4000, agent="model")):
        await eventually(lambda: upstream.calls("model"))
    (charge,) = await rows(Charge.objects)
    assert charge.cost == pytest.approx(5000 * PRICE["input"] / 1e6, rel=0.05)


@pytest.fixture
async def hub(start_hub, upstream, settings):
    """`model` and `task` have each answered once, and reported no cost."""
    settings.HUB_AGENT_MODEL = "task"
    hub = await start_hub(llm("model", keywords=["hello"]), python("crashes", stand_in="model"))
    for name in ("model", "task"):
        upstream.script(name, using(10, 10))
        assert (await ask(hub, agent=name, by=BUDGETED)).outcome == "answered"
    return hub


async def test_a_caller_with_a_budget_is_refused_what_was_seen_to_be_unpriced(hub, upstream):
    for name in ("model", "task"):
        with pytest.raises(Unpriced, match="`price`"):
            await ask(hub, agent=name, by=BUDGETED)
    assert "`price`" in (await ask(hub, "hello", by=BUDGETED)).response
    with pytest.raises(Unavailable):
        await ask(hub, agent="crashes", by=BUDGETED)
    assert len(upstream.calls("model")) == 1
    assert (await ask(hub, agent="model")).outcome == "answered"


async def test_another_worker_refuses_it_too(hub, start_hub):
    await hub.services.sync()
    with pytest.raises(Unpriced):
        await ask(await start_hub(), agent="model", by=BUDGETED)


@pytest.mark.parametrize("change", [{"price": {"input": 0, "output": 0}}, {"model": "another"}, {}])
async def test_a_price_another_model_or_a_reported_cost_ends_the_refusal(hub, upstream, change):
    if change:
        await configure(llm("model") | change)
    else:
        upstream.script("model", using(10, 10, cost=0.01))
        await ask(hub, agent="model")
    await hub.services.sync()
    assert (await ask(hub, agent="model", by=BUDGETED)).outcome == "answered"


async def test_a_stopped_call_shows_nothing_about_prices(start_hub, upstream):
    upstream.script("model", stream(delta("Hel"), HANG), using(10, 10, cost=0.01))
    hub = await start_hub(llm("model", timeout=0.3))
    outcomes = [(await ask(hub, agent="model", by=BUDGETED)).outcome for _ in range(2)]
    assert outcomes == ["failed", "answered"]
