"""Agents' notes on progress, a remote task's questions, and what a trial makes of slow work."""

import asyncio

import pytest

from agents import Progress, agent
from agents.config.spec import AgentSpec
from agents.errors import Fault
from agents.kinds.registry import KINDS
from agents.runtime.trials import run_trial
from routing.request.events import Progressed
from tests.agents.kinds.test_a2a_dialects import IDS, artifact, card, legacy_status, rpc, status
from tests.support.hubs import ask, python, request
from tests.support.upstream import HANG, stream

NOTE = status("WORKING", "Working")


@agent("plodder")
async def plodder(text):
    for step in range(5):
        yield Progress(f"Step {step}")
        await asyncio.sleep(0.3)
    yield "Done."


async def test_progress_keeps_a_python_agent_from_timing_out(start_hub):
    async with (await start_hub(python("plodder", timeout=1))).handle(request(agent="plodder")) as events:
        seen = [event async for event in events]
    assert [event.text for event in seen if isinstance(event, Progressed)] == [f"Step {step}" for step in range(5)]
    assert seen[-1].draft.response == "Done."


@pytest.fixture
def far(upstream):
    upstream.script("GET far", card(f"{upstream.root}/far"))
    return {"name": "far", "kind": "a2a", "url": f"{upstream.root}/far"}


def with_data(state, data):
    return rpc({"statusUpdate": {**IDS, "status": {"state": state, "message": {"parts": [{"data": data}]}}}})


def interrupt(*values):
    parts = [{"data": {"id": "5f2a", "value": value}} for value in values]
    return rpc({"artifactUpdate": {**IDS, "artifact": {"artifactId": "i", "name": "Interrupt", "parts": parts}}})


async def test_the_notes_of_either_version_are_progress_and_no_part_of_the_reply(start_hub, upstream, far):
    notes = [status("WORKING", "One"), with_data("working", {"call": 1}), legacy_status("working", "Two\nlines")]
    upstream.script("far", stream(*notes, artifact("Done."), status()))
    async with (await start_hub(far)).handle(request(agent="far")) as events:
        seen = [event async for event in events]
    assert [event.text for event in seen if isinstance(event, Progressed)] == ["One", "Two lines"]
    assert seen[-1].draft.response == "Done."


async def test_a_question_that_comes_as_data_is_put_in_words(start_hub, upstream, far):
    waits = status("INPUT_REQUIRED")
    order = {"unit_price": 300, "question": "Buy it?", "to": {"site": "Leeds"}, "options": ["yes", "no"]}
    cases = [
        ([interrupt("Buy it?"), waits], "Buy it?"),
        ([interrupt("When?", "Where?"), waits], "When?\n\nWhere?"),
        ([interrupt(order), waits], "Buy it?\n\n- unit price: 300\n- to:\n  - site: Leeds\n- options: yes, no"),
        ([with_data("input-required", {"prompt": "When?", "urgent": True})], "When?\n\n- urgent: yes"),
        ([waits], "I need your answer to go on."),
    ]
    hub = await start_hub(far)
    for events, shown in cases:
        upstream.script("far", stream(*events))
        assert (await ask(hub, agent="far")).response == shown


@pytest.mark.parametrize(
    ("steps", "fault", "said"),
    [
        ([NOTE, 0.2] * 100, None, "was stopped after"),
        ([NOTE, artifact("OK"), status()], None, "it answered"),
        ([NOTE, HANG], Fault.TIMEOUT, "then silent"),
        ([NOTE, status("FAILED")], Fault.UPSTREAM, "FAILED"),
        ([NOTE, status()], Fault.BAD_REPLY, "empty"),
    ],
    ids=["works on", "answers", "stalls", "fails", "says nothing"],
)
async def test_a_trial_passes_an_agent_only_while_it_makes_progress(start_hub, upstream, far, steps, fault, said):
    upstream.script("far", stream(*steps), stream(status("CANCELED")))
    with (await start_hub()).services.resources.active():
        finding = await run_trial(KINDS["a2a"].try_out(AgentSpec(**far, timeout=2), {}, []), 2)
    assert (finding.fault, said in finding.text) == (fault, True), finding
