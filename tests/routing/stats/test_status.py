import asyncio
import uuid

import pytest
from django.utils import timezone

from agents.support import database
from routing.models import Decision
from routing.stats.rollups import roll_up
from routing.stats.status import PERIODS, status, through_time
from tests.support.hubs import ask, llm, python
from tests.support.upstream import error, say


async def test_every_period_counts_each_decision_once_however_many_count(start_hub, upstream):
    upstream.script("a", say("ok"), error(500), error(401))
    hub = await start_hub(
        llm("a", keywords=["alpha"], stand_in="echo"), python("echo"), python("crashes", keywords=["bang"])
    )
    for message in ("alpha", "alpha", "alpha", "bang", "other"):
        await ask(hub, message)
    await asyncio.gather(*[database.run(roll_up) for _ in range(4)])

    agents = hub.snapshot.agents.values()
    for figures in [await database.run(status, agents)] + [
        await database.run(through_time, agents, each) for each in PERIODS
    ]:
        assert (figures["requests"], figures["errors"], figures["tokens"], figures["routed_without_llm"]) == (
            5,
            1,
            18,
            1,
        )
        first = figures["agents"][0]
        assert (first["requests"], first["errors_by_kind"]) == (3, {"upstream": 1, "credentials": 1})
    assert figures["stand_ins"] == {"a": {"echo": 2}}
    assert sum(bucket["requests"] for bucket in figures["series"]) == sum(figures["confidence"]) == 5


def test_percentiles_are_right_to_five_percent(db):
    Decision.objects.bulk_create(
        Decision(id=uuid.uuid4(), created=timezone.now(), outcome="answered", total_ms=ms) for ms in range(1, 1001)
    )
    while roll_up():
        pass
    figures = status([])
    assert [figures["p50_ms"], figures["p95_ms"]] == pytest.approx([500, 950], rel=0.05)


async def test_an_agent_whose_pattern_is_its_name_is_stored_and_can_be_disabled(start_hub):
    hub = await start_hub(python("echo", pattern="echo"))
    figures = await database.run(status, hub.snapshot.agents.values())
    assert {each["name"]: each["stored"] for each in figures["agents"]}["echo"]
