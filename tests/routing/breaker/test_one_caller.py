"""What one caller can cause never takes an agent away from the others."""

import asyncio
import json

import pytest

from agents.support.threads import THREADS_PER_FUNCTION
from routing.errors import Unavailable
from routing.models import ToolCall
from tests.support.hubs import access, ask, attempts, python, rows

TOUCHY = {"failures": 1}


async def test_waiting_for_a_thread_is_not_silence(start_hub):
    hub = await start_hub(python("dozes", timeout=4, breaker=TOUCHY))
    records = await asyncio.gather(*[ask(hub, agent="dozes") for _ in range(10 * THREADS_PER_FUNCTION)])
    assert {record.response for record in records} == {"rested"}


async def test_waiting_for_a_tools_thread_opens_no_breaker(start_hub):
    hub = await start_hub(python("caller", tools=["doze"], breaker=TOUCHY))
    call = json.dumps(["doze", {}])
    crowd = [ask(hub, call, agent="caller") for _ in range(6 * THREADS_PER_FUNCTION)]
    await asyncio.gather(*crowd, return_exceptions=True)
    assert {each.status for each in await rows(ToolCall.objects)} <= {"succeeded", "failed"}  # and none cut off
    assert (await ask(hub, call, agent="caller", by=access(2))).response == '"rested"'


async def test_a_reply_that_the_caller_made_too_long_opens_no_breaker(start_hub):
    hub = await start_hub(python("thrice", breaker=TOUCHY))
    for _ in range(5):
        with pytest.raises(Unavailable):
            await ask(hub, "x" * 90_000, agent="thrice")
    assert (await ask(hub, "a", agent="thrice", by=access(2))).response == "aaa"


async def test_arguments_that_the_gate_refuses_open_no_breaker(start_hub):
    hub = await start_hub(python("caller", tools=["find"], breaker=TOUCHY))
    for _ in range(5):
        with pytest.raises(Unavailable):
            await ask(hub, json.dumps(["find", {"query": 1}]), agent="caller")
    record = await ask(hub, json.dumps(["find", {"query": "a"}]), agent="caller", by=access(2))
    assert record.response == '"found a"'


async def test_fallback_answers_for_a_thousand_described_agents(start_hub):
    described = [python(f"agent-{number}", "echo", description=f"Desk {number} " * 40) for number in range(1000)]
    hub = await start_hub(*described)
    record = await ask(hub, "help", agent="fallback")
    assert attempts(record) == [("fallback", "answered")]
    assert "970 more" in record.response


async def test_a_function_whose_threads_all_hang_says_so(start_hub):
    hub = await start_hub(python("hangs", timeout=0.2, stand_in="echo", breaker={"failures": 1000}), python("echo"))
    await asyncio.gather(*[ask(hub, agent="hangs") for _ in range(THREADS_PER_FUNCTION)])
    record = await ask(hub, agent="hangs")
    assert attempts(record) == [("hangs", "threads_stuck"), ("echo", "answered")]
    assert "restart the hub" in record.parts[0].attempts[0].detail
