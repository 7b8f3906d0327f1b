"""What the log, review and the figures say of hand-overs and consultations."""

import pytest

from agents.support import database
from hubsite.pages.decision_search import COLUMNS, DecisionSearchForm, _csv_row
from routing.learning import lessons, replay
from routing.learning.inbox import inbox
from routing.models import Decision
from routing.stats import thumbs
from routing.stats.status import status, through_time
from tests.routing.pipeline import colleagues  # noqa: F401
from tests.support.hubs import OWNER, SERVICE, ask, llm, logged, python


@pytest.fixture
async def hub(start_hub, upstream):
    return await start_hub(
        python("desk", "relay", keywords=["payslip"], hands_over_to=["people"]),
        python("people", "relay", hands_over_to=["hr"]),
        python("hr", "inquirer", consults=["legal"]),
        llm("legal", keywords=["contract"]),
    )


@pytest.fixture
async def handed(hub):
    return await logged(await ask(hub, "My payslip, says legal"))


async def test_the_log_tells_a_hand_over_from_a_split_message(handed):
    assert handed.route == "desk ⇒ people ⇒ hr (consulted legal)"
    row = dict(zip(COLUMNS, _csv_row(handed), strict=True))
    shown = [row[name] for name in ("intent", "agent", "stage", "outcome", "hand_overs", "consulted")]
    assert shown == ["desk", "hr", "keyword", "answered", "desk ⇒ people ⇒ hr", "legal"]
    assert [each.went for each in await database.run(list, replay._recent())] == [replay.Route("desk", by_llm=False)]


def test_no_filter_offers_the_stage_of_a_consultation(db):
    stages = dict(DecisionSearchForm({}).fields["stage"].choices)
    assert ("hand_over" in stages, "consult" in stages) == (True, False)


async def test_a_hand_over_heads_the_inbox_once_with_its_last_receiver(hub, handed):
    disliked = await ask(hub, "My contract")
    await database.run(Decision.objects.filter(pk=disliked.id).update, good=False)
    first, second = await database.run(inbox)
    assert (first.reason, first.part.intent, first.likely_label) == ("handed over", "desk", "hr")
    assert second.reason == "thumbs down"


async def test_a_receiver_that_is_not_routed_is_not_offered_as_the_label(handed):
    await database.run(SERVICE.change_agent, "hr", {"routed": False})
    assert [item.likely_label for item in await database.run(inbox)] == ["people"]


@pytest.mark.parametrize("part", [0, 2])
async def test_a_label_corrects_the_routing_whichever_part_it_is_put_on(handed, part):
    label = await database.run(lessons.label, handed, part, "hr", OWNER)
    assert (label.part, label.intent, label.stage) == (0, "desk", "keyword")
    assert await database.run(inbox) == []


async def test_a_thumb_is_for_the_agent_that_answered(handed):
    await database.run(Decision.objects.update, good=False)
    assert await database.run(thumbs.by_agent, None) == {("hr", False): 1}
    assert await database.run(thumbs.complaints, "people", 5) == []


async def test_each_agents_hand_overs_are_counted_apart_from_stand_ins(hub, handed):
    figures = await database.run(status, hub.snapshot.agents.values())
    counts = {each["name"]: (each["hand_overs_made"], each["hand_overs_received"]) for each in figures["agents"]}
    assert [counts[name] for name in ("desk", "people", "hr", "legal")] == [(1, 0), (1, 1), (0, 1), (0, 0)]
    legal = figures["agents"][3]
    assert (legal["times_consulted"], legal["cost_usd"], figures["requests"]) == (1, 0.002, 1)
    assert (await database.run(through_time, [], "1h"))["stand_ins"] == {}


@pytest.mark.parametrize(("agent", "found"), [("desk", 1), ("people", 1), ("hr", 0)])
async def test_the_list_finds_what_an_agent_handed_over(handed, agent, found):
    def search():
        form = DecisionSearchForm({"agent": agent, "outcome": "handed_over"})
        assert form.is_valid()
        return form.query(may_read_text=True).page(5)

    assert len(await database.run(search)) == found
