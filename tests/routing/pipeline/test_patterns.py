import asyncio

import pytest

from agents.models import Health
from routing.errors import UnknownAgent
from routing.limits.errors import TooManyInstances
from tests.support import eventually, plugin
from tests.support.hubs import access, ask, attempts, python

WORKERS = python("workers", "tracked", pattern="worker-[0-9]+")


@pytest.fixture(autouse=True)
def lifecycle():
    plugin.lifecycle.clear()
    return plugin.lifecycle


async def test_each_id_gets_one_instance_and_the_log_goes_by_the_agents_name(start_hub, lifecycle):
    hub = await start_hub(WORKERS)
    records = await asyncio.gather(*[ask(hub, agent=f"worker-{number % 2}") for number in range(8)])
    assert sorted(lifecycle) == ["start worker-0", "start worker-1"]
    assert {(record.parts[0].agent, record.response) for record in records} == {
        ("workers", f"I am worker-{n}") for n in (0, 1)
    }
    with pytest.raises(UnknownAgent):
        await ask(hub, agent="worker-1abc")


async def test_stored_agents_come_before_a_plug_ins_and_nothing_shadows_fallback(start_hub):
    hub = await start_hub(python("echo", pattern="room-1|fall.*"))
    responses = [(await ask(hub, "hi", agent=each)).response for each in ("room-1", "room-2", "fallback")]
    assert (*responses[:2], responses[2][:6]) == ("echo: hi", "I am room-2", "Hello!")


async def test_instances_are_capped_and_idle_ones_make_room(start_hub, settings, lifecycle):
    settings.HUB_MAX_INSTANCES = 2
    hub, by = await start_hub(WORKERS, python("echo")), access(rate="5/day")
    results = await asyncio.gather(*[ask(hub, agent=f"worker-{n}", by=by) for n in range(6)], return_exceptions=True)
    assert sum(isinstance(result, TooManyInstances) for result in results) == 4
    assert [(await ask(hub, agent=each, by=by)).outcome for each in ("worker-0", "echo")] == ["answered"] * 2

    settings.HUB_IDLE_SECONDS = 0.05
    await eventually(lambda: {"stop worker-0", "stop worker-1"} <= set(lifecycle))
    assert (await ask(hub, agent="worker-5", by=by)).outcome == "answered"


async def test_an_agent_that_fails_to_start_is_unhealthy_and_its_stand_in_answers(start_hub):
    hub = await start_hub(python("broken_start", stand_in="echo"), python("echo"))
    assert attempts(await ask(hub, agent="broken_start")) == [("broken_start", "crash"), ("echo", "answered")]
    await eventually(Health.objects.filter(agent="broken_start", trouble__contains="no licence").exists)


async def test_an_id_whose_agent_was_skipped_holds_no_place(start_hub, settings):
    settings.HUB_MAX_INSTANCES = 1
    hub = await start_hub(
        python("broken_start", pattern="bad-.*", stand_in="echo", breaker={"failures": 1}), python("echo")
    )
    assert [attempts(await ask(hub, agent=f"bad-{n}"))[0][1] for n in range(3)] == ["crash", "skipped", "skipped"]
    assert (await ask(hub, agent="room-1")).outcome == "answered"


async def test_a_pattern_that_would_backtrack_for_years_does_not_match(start_hub):
    hub = await start_hub(python("echo", pattern="(a|aa)+"))
    assert (await ask(hub, agent="aaa")).response == "echo: hello"
    with pytest.raises(UnknownAgent):
        await ask(hub, agent="a" * 150 + "!")
