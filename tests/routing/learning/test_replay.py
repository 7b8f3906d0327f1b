import pytest

from agents.models import AgentConfig
from agents.support import database
from routing.journal.feedback import give_thumb
from routing.learning import lessons
from routing.learning.inbox import inbox
from routing.learning.replay import replay
from tests.support.hubs import OWNER, access, ask, logged, python
from tests.support.teacher import teacher

KINDS = ("new", "old", "late", "lost", "wrong")
ORDERS = python("orders", "echo", examples=[f"Where is my {kind} parcel?" for kind in KINDS])
POET = python("poet", "echo", examples=[f"Write a {kind} poem" for kind in KINDS])


@pytest.fixture
async def hub(start_hub, upstream, settings):
    settings.HUB_ROUTER_MODEL = "router"
    settings.HUB_LEARN = "off"
    upstream.script("router", teacher(box="poet", crate="orders"))
    return await start_hub(ORDERS, POET)


async def label(record, agent):
    await database.run(lessons.label, await logged(record), 0, agent, OWNER)


async def replayed():
    return await database.run(lambda: replay(*lessons.drafts(), None))


async def test_a_label_fixes_what_the_router_model_misrouted_though_the_local_guess_was_right(hub):
    record = await ask(hub, "Is my box anywhere near?")
    assert (record.parts[0].agent, record.parts[0].intent.candidates[0].agent) == ("poet", "orders")
    await label(record, "orders")
    result = await replayed()
    assert [(move.before, move.after, move.effect) for move in result.moves] == [("poet", "orders", "fixed")]
    assert result.summary().startswith("1 would be fixed, 0 broken and 0 otherwise moved; 1 would newly be decided")


async def test_what_would_leave_or_reach_the_router_model_is_listed(hub):
    for message in ("Any box yet?", "Any crate yet?", "Write a new poem", "Nothing to do with either"):
        await ask(hub, message)
    orders, poet = [await database.run(AgentConfig.objects.get, name=name) for name in ("orders", "poet")]
    await database.run(lessons.edit, orders, [*orders.examples, "Any box yet", "Any crate yet"], OWNER)
    await database.run(lessons.edit, poet, [f"A {kind} limerick" for kind in KINDS], OWNER)
    assert [(move.text, move.before, move.after, move.effect) for move in (await replayed()).moves] == [
        ("Any box yet?", "poet", "orders", "changed"),
        ("Write a new poem", "poet", "", "left to the LLM"),
        ("Any crate yet?", "orders", "orders", "newly local"),
    ]


async def test_one_label_settles_a_message_however_often_it_came_until_it_fails_again(hub):
    async def dislike():
        record = await ask(hub, "Is my box anywhere near?")
        await database.run(give_thumb, access().caller, record.id, False)
        return record

    records = [await dislike() for _ in range(3)]
    assert [item.repeats for item in await database.run(inbox)] == [3]
    await label(records[-1], "orders")
    assert await database.run(inbox) == []
    await dislike()
    assert [item.repeats for item in await database.run(inbox)] == [1]


async def test_what_was_said_to_an_agent_that_is_now_private_is_not_replayed(hub):
    await label(await ask(hub, "Is my box anywhere near?"), "orders")
    await ask(hub, "Any box yet?")
    await database.run(AgentConfig.objects.filter(name="poet").update, private=True)
    assert "Any box yet?" not in [move.text for move in (await replayed()).moves]
