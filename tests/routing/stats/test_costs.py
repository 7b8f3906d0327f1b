"""The dashboard's cost is the ledger's."""

import uuid

import pytest
from django.utils import timezone

from agents.support import database
from routing.models import Decision
from routing.models.records import AttemptRecord, UsageRecord
from routing.spend import report
from routing.stats.agent_history import agent_history
from routing.stats.status import status, through_time
from tests.support.dialects import Dialect
from tests.support.hubs import ask, llm, request


async def test_what_routing_alone_cost_is_on_the_dashboard_and_the_routers_page(start_hub, upstream, settings):
    settings.HUB_ROUTER_MODEL, settings.HUB_ROUTER_THRESHOLD = "router", 1
    upstream.script("router", Dialect())
    hub = await start_hub(llm("twin", model="router", price={"input": 3, "output": 15}, description="Anything"))
    await hub.route(request("hmm"))
    await ask(hub, "well")

    agents = hub.snapshot.agents.values()
    spent = await database.run(report.total, report.charges())
    by_router = (await database.run(report.breakdown, report.charges(), "agent"))["(router)"]
    for figures in (await database.run(status, agents), await database.run(through_time, agents, "1h")):
        assert (figures["cost_usd"], figures["tokens"]) == (pytest.approx(spent.cost_usd), spent.tokens)
    page = (await database.run(agent_history, "(router)", "24h")).total
    assert (page["attempts"], page["cost_usd"]) == (2, pytest.approx(by_router.cost_usd))
    assert by_router.cost_usd > 0


def test_a_request_that_was_routed_and_then_stopped_by_a_limit_still_costs(db):
    call = AttemptRecord(result="answered", usage=UsageRecord(cost=0.5))
    Decision.objects.create(
        id=uuid.uuid4(), created=timezone.now(), outcome="limited", total_ms=1, cost=0.5, router_call=call
    )
    assert status([]).items() >= {"requests": 0, "cost_usd": 0.5}.items()
    assert agent_history("(router)", "1h").total["cost_usd"] == 0.5
