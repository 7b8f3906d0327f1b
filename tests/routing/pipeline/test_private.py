"""A marker is said to the private agent, and looked for in all that the provider receives."""

import json

import pytest

from agents.base import Message
from agents.support import database
from routing.learning.inbox import inbox
from routing.models import Approval, Exchange, LearnedExample
from tests.routing.gate.conftest import stored_access
from tests.routing.learning.verdicts.conftest import learning  # noqa: F401
from tests.support import eventually
from tests.support.hubs import ask, configure, llm, rows
from tests.support.teacher import caught_up, teacher
from tests.support.upstream import call_tools, error, say

HR = llm("hr", private=True, keywords=["salary"], description="Pay and leave", tools=["pay"], stand_in="legal")
LEGAL = llm("legal", keywords=["contract"], description="Contracts and law")
SECRET = "My salary is MARKER a year"
HELD = {"name": "held", "tool": "pay", "effect": "approve"}


@pytest.fixture
async def hub(upstream, start_hub, settings):
    settings.HUB_ROUTER_MODEL = "router"
    settings.HUB_AGENT_MODEL = "task"
    upstream.script("router", teacher(zeppelin="legal"))
    upstream.script("hr", say("Noted, MARKER."))
    return await start_hub(HR, LEGAL, policies=[HELD])


def heard(upstream, model, start=0):
    calls = upstream.calls(model)[start:]
    assert calls, f"{model} was not called"
    return json.dumps([call.body for call in calls])


class Chat:
    """A conversation that the hub keeps, or one that the client does."""

    def __init__(self, hub, stateless, by=None):
        self.hub, self.by = hub, by
        self.history = [] if stateless else None

    async def say(self, text, **fields):
        if self.history is None:
            return await ask(self.hub, text, by=self.by, conversation="c", **fields)
        record = await ask(self.hub, text, by=self.by, history=list(self.history), **fields)
        self.history += [Message("user", text), Message("assistant", record.response)]
        return record


@pytest.fixture(params=["stored", "stateless"])
async def chat(hub, request):
    return Chat(hub, request.param == "stateless", await stored_access())


async def test_only_the_private_agent_gets_its_turns(chat, upstream, settings):
    await chat.say("About my contract, PUBLIC")
    await chat.say("I earn MARKER", agent="hr")
    settings.HUB_ROUTER_THRESHOLD = 1
    await chat.say("Which law governs contracts for a zeppelin?")
    await chat.say("And my contract?")
    await chat.say("And my salary?")
    assert "MARKER" not in heard(upstream, "legal") + heard(upstream, "router")
    assert "PUBLIC" in heard(upstream, "legal", -1)
    assert "I earn MARKER" in heard(upstream, "hr", -1)


async def test_a_plain_follow_up_stays_and_is_not_shown_to_the_router_model(chat, upstream):
    await configure(HR | {"examples": ["How much leave is left?"]}, LEGAL | {"examples": ["Is this lawful?"]})
    await caught_up(chat.hub)
    await chat.say(SECRET)
    assert (await chat.say("Why is it MARKER?")).summary_fields()["agent"] == "hr"
    assert not upstream.calls("router")


async def test_a_stand_ins_answer_is_private_too(chat, upstream):
    upstream.script("hr", error(500))
    upstream.script("legal", say("Standing in for MARKER"), say("ok"))
    assert (await chat.say(SECRET)).summary_fields()["agent"] == "legal"
    await chat.say("And my contract?")
    assert "MARKER" not in heard(upstream, "legal", 1)


@pytest.mark.parametrize("acts", [False, True])
async def test_each_agent_of_a_split_message_keeps_its_own_part(chat, upstream, acts):
    await configure(LEGAL | {"side_effects": acts})
    await chat.hub.services.config.refresh()
    record = await chat.say("Check if my salary is MARKER. Then review the PUBLIC contract")
    assert [part.agent for part in record.parts] == ["hr", "legal"]
    await chat.say("And my contract?")
    assert "MARKER" not in heard(upstream, "legal")
    assert "PUBLIC" in heard(upstream, "legal", -1)


async def test_a_dropped_confirmation_is_private(chat, upstream):
    await configure(policies=[HELD | {"effect": "confirm"}])
    await chat.hub.services.config.refresh()
    upstream.script("hr", call_tools(("pay", {"amount": 5, "to": "MARKER"})))
    await chat.say("Pay my salary")
    assert "MARKER" in (await chat.say("And my contract?")).response
    await chat.say("The contract again")
    assert "MARKER" not in heard(upstream, "legal")


@pytest.mark.parametrize("text", ["How much leave is left, MARKER?", "MARKER, pay, zebras and a leave of some kind"])
async def test_a_message_most_like_a_private_agents_is_kept_from_the_router_model(chat, upstream, settings, text):
    await configure(
        HR | {"examples": ["How much leave have I got?", "When is pay day?"]},
        LEGAL | {"examples": ["What does the law say?", "Is this clause valid?"]},
    )
    await chat.hub.services.config.refresh()
    await chat.hub.services.trainer.settled()
    settings.HUB_ROUTER_THRESHOLD = 1
    assert (await chat.say(text)).parts[0].intent.best == "hr"
    assert upstream.calls("router") == []
    await chat.say("Tell me all about the law on the mooring of a zeppelin")
    assert "MARKER" not in heard(upstream, "router")


@pytest.mark.parametrize("ending", ["approved", "withdrawn"])
async def test_waiting_calls_and_what_became_of_them_are_private(chat, upstream, ending):
    upstream.script("hr", call_tools(("pay", {"amount": 5, "to": "MARKER"})), say("Paid MARKER."))
    await chat.say("Pay my salary")
    if ending == "approved":
        await chat.say("And my contract?")
        (approval,) = await rows(Approval.objects.select_related("call"))
        await chat.hub.approvals.decide(approval.pk, approve=True, by="boss", admin=True)
        await eventually(Approval.objects.exclude(reply="").exists)
    else:
        await chat.say("withdraw")
    await chat.say("The contract again")
    await chat.say("The contract once more")
    assert any("MARKER" in each.parts[0].response for each in (await rows(Exchange.objects))[1:])
    assert "MARKER" not in heard(upstream, "legal")


@pytest.mark.parametrize(("then", "now"), [(True, False), (False, True)])
async def test_a_turn_is_private_if_its_agent_was_or_is(chat, upstream, then, now):
    for private, text, agent in ((then, "I earn MARKER", "hr"), (now, "And my contract?", "legal")):
        await configure(HR | {"private": private})
        await chat.hub.services.config.refresh()
        await chat.say(text, agent=agent)
    assert "MARKER" not in heard(upstream, "legal")


@pytest.mark.parametrize(
    "history",
    [
        [Message("user", "I earn MARKER"), Message("assistant", "Edited: MARKER")],
        [Message("assistant", "Noted, MARKER.")],
        [Message("user", "I earn MARKER")],
        [Message("user", "Never seen: salary MARKER"), Message("assistant", "MARKER")],
    ],
)
async def test_history_that_the_client_changed_is_still_recognised(hub, upstream, history):
    await ask(hub, "I earn MARKER", agent="hr")
    await ask(hub, "And my contract?", history=history)
    assert "MARKER" not in heard(upstream, "legal")


async def test_task_is_not_given_quoted_private_text(hub, upstream):
    await ask(hub, SECRET, history=[])
    await ask(hub, f"Title this:\nUSER: {SECRET}\nASSISTANT: Noted, MARKER.", agent="task", history=[])
    assert "MARKER" not in heard(upstream, "task")


async def test_nothing_private_is_learned_sampled_or_offered_for_review(learning, start_hub, upstream, settings):  # noqa: F811
    settings.HUB_LEARN_SAMPLE = 1
    hr = llm("hr", description="Payslips, pay and leave")
    hub = await start_hub(hr, llm("legal", description="Contracts and law"))
    await ask(hub, "Where is my payslip?")
    await caught_up(hub)
    assert await rows(LearnedExample.objects)
    await configure(hr | {"private": True})
    assert not await rows(LearnedExample.objects)
    await caught_up(hub)
    await ask(hub, "Send the payslip for March")
    settings.HUB_ROUTER_THRESHOLD = 0
    asked = len(upstream.calls("router"))
    assert (await ask(hub, "pay and leave")).summary_fields()["agent"] == "hr"
    await caught_up(hub)
    assert len(upstream.calls("router")) == asked
    assert not await rows(LearnedExample.objects)
    assert not await database.run(inbox)
