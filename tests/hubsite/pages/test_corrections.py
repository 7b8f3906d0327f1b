"""Labels outrank verdicts, uncovered subjects can be merged and come back, and undoing says what it will do."""

import re
import uuid

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from agents.models import AgentConfig
from agents.support import database
from routing.learning import lessons
from routing.learning.inbox import inbox
from routing.models import ExampleEdit, Label, LearnedExample, LearningRound
from tests.routing.learning.test_uncovered import CANTEEN, PARKING
from tests.routing.learning.verdicts.conftest import AGENTS, learning  # noqa: F401
from tests.routing.learning.verdicts.test_learning import learn, routed
from tests.support.hubs import OWNER, SERVICE, ask, configure, logged, python, rows

pytestmark = pytest.mark.usefixtures("learning")


@pytest.fixture
async def hub(learning, start_hub):  # noqa: F811
    return await start_hub(*AGENTS)


@pytest.fixture
async def browse(hub, monkeypatch):
    """Return a function that gets a page as an administrator, or posts the given fields to it."""
    for page in ("review", "learned", "drafts"):
        monkeypatch.setattr(f"hubsite.pages.{page}.refreshed_hub", lambda: hub)
    client = Client()
    user = await database.run(User.objects.create_superuser, "owner")
    await database.run(client.force_login, user)

    async def browse(path, **fields):
        await hub.services.config.refresh()
        return await database.run(client.post if fields else client.get, path, fields, follow=True)

    return browse


async def label(record, agent):
    return await database.run(lessons.label, await logged(record), 0, agent, OWNER)


async def teach():
    return await database.run(lambda: SERVICE.teach(*lessons.drafts()))


async def misrouted_after_billing(hub, message):
    await ask(hub, "My receipt", conversation="c")
    record = await learn(hub, message, conversation="c")
    assert (record.parts[0].agent, (await logged(record)).previous) == ("travel", "billing")
    return record


@pytest.mark.parametrize(
    "message",
    ["Refund the zeppelin surcharge", "How are zeppelins taxed?", "Refund the zeppelin fee that I paid twice in May"],
)
async def test_a_label_teaches_a_whole_request_that_was_taken_from_the_agent_who_spoke_before(hub, message):
    await label(await misrouted_after_billing(hub, message), "billing")
    await teach()
    assert await routed(hub, message) == ("billing", "local")


async def test_a_label_on_a_misrouted_fragment_does_not_teach_its_words(hub):
    assert not (await label(await misrouted_after_billing(hub, "that zeppelin one"), "billing")).trains


@pytest.mark.parametrize("trains", [True, False])
async def test_any_label_overrules_a_verdict_on_its_words_until_it_is_undone(hub, browse, trains):
    await label(await learn(hub, "Refund the zeppelin surcharge"), "billing")
    await database.run(Label.objects.update, trains=trains, text="refund the ZEPPELIN surcharge!")
    lesson = await teach()
    assert await routed(hub, "Refund the zeppelin surcharge") != ("travel", "local")
    assert "overruled by a label: billing" in (await browse("/review/learned/")).text

    await database.run(SERVICE.undo, lesson)
    assert await routed(hub, "Refund the zeppelin surcharge") == ("travel", "local")
    assert "overruled" not in (await browse("/review/learned/")).text


async def test_a_verdict_that_a_written_example_contradicts_is_marked(hub, browse):
    await learn(hub, "Refund the zeppelin surcharge")
    await configure(AGENTS[0] | {"examples": ["Refund the zeppelin surcharge"]})
    assert await routed(hub, "Refund the zeppelin surcharge") != ("travel", "local")
    assert "overruled by an example" in (await browse("/review/learned/")).text


async def test_a_message_that_goes_against_its_live_label_is_offered_again(hub):
    await configure(AGENTS[1] | {"keywords": ["zeppelin"]})
    await hub.services.config.refresh()
    await label(await ask(hub, "Refund the zeppelin surcharge"), "billing")
    await ask(hub, "Refund the zeppelin surcharge")
    await teach()
    assert await database.run(inbox) == []
    await ask(hub, "Refund the zeppelin surcharge")
    assert [(item.reason, item.likely_label) for item in await database.run(inbox)] == [("against a label", "billing")]


async def subjects(browse):
    return [{item.text for item in each.items} for each in (await browse("/review/")).context["subjects"]]


@pytest.mark.parametrize("was_labelled", [True, False])
async def test_a_deleted_agents_subject_comes_back_and_a_renamed_ones_does_not(hub, browse, was_labelled):
    await configure(python("lunch", "echo", keywords=["sandwich" if was_labelled else "canteen"]))
    await hub.services.config.refresh()
    for message in CANTEEN:
        record = await ask(hub, message)
        if was_labelled:
            await label(record, "lunch")
    await teach()
    await database.run(SERVICE.change_agent, "lunch", {"name": "food"})
    assert await subjects(browse) == []

    await configure(*AGENTS, prune=True)
    assert await subjects(browse) == [set(CANTEEN)]
    page = await browse("/review/")
    await browse("/review/subject/give/", agent="billing", message=re.findall(r'"message" value="(.*?)"', page.text))
    assert await subjects(browse) == []


async def test_ticked_messages_merge_into_one_row_which_outlasts_a_repeat_and_can_be_parted(hub, browse, settings):
    settings.HUB_LEARN = "off"
    texts = [*CANTEEN, *PARKING, "Giraffes?"]
    ticked = [f"{(await ask(hub, text)).id}:0" for text in texts]
    assert await subjects(browse) == [set(CANTEEN), set(PARKING)]
    await browse("/review/", message=ticked)
    await ask(hub, "Giraffes?")
    assert await subjects(browse) == [set(texts)]
    await browse("/review/", part="")
    assert await subjects(browse) == [set(CANTEEN), {"Giraffes?"}, set(PARKING)]


async def test_an_old_round_can_be_undone_after_seeing_what_it_learned(hub, browse):
    for number in range(18):
        made = await database.run(LearningRound.objects.create, busy_until=timezone.now())
        fields = {"text": f"Message {number}.", "agent": "travel", "status": "live", "round": made}
        await database.run(LearnedExample.objects.create, decision=uuid.uuid4(), created=timezone.now(), **fields)
    older = re.search(r'href="([^"]*)">Older rounds', (await browse("/review/learned/")).text)[1]
    undo = re.findall(r"/review/learned/undo/\d+/", (await browse(f"/review/learned/{older}")).text)[-1]
    assert re.findall(r"Message \d+\.", (await browse(undo)).text) == ["Message 0."]
    assert len(await rows(LearnedExample.objects)) == 18
    await browse(undo, confirmed="")
    assert "Message 0." not in [row.text for row in await rows(LearnedExample.objects)]
    assert "nothing left to undo" in (await browse(undo, confirmed="")).text


def lines(page, tag):
    return set(re.findall(f"<{tag}[^>]*>(.*?)</{tag}>", page.text))


async def test_the_replay_shows_what_will_go_live_and_undo_what_it_takes_back(hub, browse):
    await configure(AGENTS[0] | {"examples": ["kept", "old"]})
    billing = await database.run(AgentConfig.objects.get, name="billing")
    written = {"agent": "billing", "added": ["good", "bad", "kept"], "removed": [], "model_written": True}
    await database.run(ExampleEdit.objects.create, **written)
    await database.run(ExampleEdit.objects.create, agent="deleted", added=["orphan"], removed=[])
    await database.run(lessons.edit, billing, ["kept", "good"], OWNER, ["kept", "old", "good", "bad"])
    await label(await ask(hub, "Refund the zeppelin surcharge"), "billing")
    page = await browse("/review/replay/")
    assert "What will go live" in page.text
    assert (lines(page, "ins"), lines(page, "del")) == ({"good"}, {"old"})

    undo = f"/review/undo/{(await teach()).pk}/"
    page = await browse(undo)
    assert (lines(page, "ins"), lines(page, "del")) == ({"old"}, {"good"})
    assert "Refund the zeppelin surcharge" in page.text
    await browse(undo, confirmed="")
    assert (await database.run(AgentConfig.objects.get, name="billing")).examples == ["kept", "old"]
