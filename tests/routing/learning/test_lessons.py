from io import StringIO

import pytest
from django.core.management import call_command

from agents.models import AgentConfig
from agents.support import database
from routing.classify import trainer
from routing.classify.examples import Example
from routing.config import file
from routing.journal.feedback import give_thumb
from routing.learning import lessons, quality
from routing.learning.inbox import inbox
from routing.learning.replay import replay
from routing.models import Embedding, Label
from tests.support.hubs import OWNER, SERVICE, access, ask, configure, logged, python, rows

BILLING = python("billing", "echo", examples=["Why was I charged twice?", "Send me my invoice", "Update my card"])
TRAVEL = python("travel", "echo", examples=["Book a flight to Rome", "Find me a hotel", "Change my seat"])


@pytest.fixture
async def hub(start_hub):
    return await start_hub(BILLING, TRAVEL)


async def route(hub, text):
    await hub.services.config.refresh()
    await hub.services.trainer.settled()
    return (await ask(hub, text)).parts[0].agent


async def label(record, agent):
    return await database.run(lessons.label, await logged(record), 0, agent, OWNER)


async def teach():
    return await database.run(lambda: SERVICE.teach(*lessons.drafts()))


async def replayed():
    result = await database.run(lambda: replay(*lessons.drafts(), None))
    return [(move.text, move.after, move.effect) for move in result.moves]


async def test_a_label_is_replayed_applied_kept_by_apply_and_undone(hub):
    await ask(hub, "where is the zeppelin?")
    await label(await ask(hub, "zeppelin timetable"), "travel")
    assert await route(hub, "zeppelin timetable") == "fallback"
    assert await replayed() == [
        ("zeppelin timetable", "travel", "fixed"),
        ("where is the zeppelin?", "travel", "changed"),
    ]

    lesson = await teach()
    assert await route(hub, "zeppelin timetable") == "travel"
    await configure(BILLING, TRAVEL | {"description": "Trips"}, prune=True)
    assert await route(hub, "zeppelin timetable") == "travel"

    await database.run(SERVICE.undo, lesson)
    assert await route(hub, "zeppelin timetable") == "fallback"
    assert len((await database.run(lessons.drafts))[0]) == 1


async def test_a_replay_shows_what_an_edit_would_break_and_undo_keeps_later_changes(hub):
    await ask(hub, "change my seat please")
    await label(await ask(hub, "zeppelin timetable"), "travel")
    travel = await database.run(AgentConfig.objects.get, name="travel")
    await teach()
    await database.run(lessons.edit, travel, ["Book a flight to Rome", "Find me a hotel", "Hire a car"], OWNER)
    assert [move[::2] for move in await replayed()] == [("change my seat please", "changed")]

    lesson = await teach()
    await configure(TRAVEL | {"examples": ["Find me a hotel", "Hire a car", "Added since"]})
    await database.run(SERVICE.undo, lesson)
    await database.run(travel.refresh_from_db)
    assert travel.examples == ["Find me a hotel", "Added since", "Change my seat"]


async def test_a_label_that_overturns_another_shows_as_broken(hub):
    await label(await ask(hub, "zeppelin timetable"), "travel")
    await teach()
    await label(await ask(hub, "Zeppelin timetable!"), "billing")
    assert (await replayed())[0] == ("zeppelin timetable", "billing", "broken")


async def test_the_inbox_ranks_by_urgency_and_drops_what_is_labelled(hub):
    unmatched = [await ask(hub, "zeppelin timetable") for _ in range(2)]
    await ask(hub, "named, so not the router's doing", agent="fallback")
    disliked = await ask(hub, "Send me my invoice")
    assert not await database.run(give_thumb, access(2).caller, disliked.id, False)
    assert await database.run(give_thumb, access().caller, disliked.id, False)
    assert [(item.reason, item.repeats) for item in await database.run(inbox)] == [("thumbs down", 1), ("unmatched", 2)]
    assert await rows(Label.objects) == []

    await label(unmatched[0], "travel")
    await label(disliked, "billing")
    assert await database.run(inbox) == []
    assert {(band.name, band.right) for band in await database.run(quality.precision)} == {
        ("Unmatched", 0),
        ("Local, 90% or more", 1),
    }


async def test_confirming_a_follow_up_does_not_teach_its_words(hub):
    await ask(hub, "Find me a hotel", conversation="c")
    await label(await ask(hub, "yes", conversation="c"), "travel")
    await teach()
    assert await route(hub, "yes") == "fallback"


async def test_few_and_conflicting_examples_are_warned_of(start_hub):
    hub = await start_hub(
        BILLING, TRAVEL | {"examples": ["send me my invoice!", *(f"trip {c * 3}" for c in "abcdefghij")]}
    )
    (few, conflict) = quality.warnings(hub.snapshot, hub.services.trainer.model)
    assert (few[0], "has 3 example" in few[1]) == ("billing", True)
    assert "also given to travel" in conflict[1]


def test_retraining_stores_the_vectors_of_the_current_examples_and_no_others(db, encoder):
    trainer.train([Example("one", "a"), Example("two", "b")], encoder, keep=True)
    model = trainer.train([Example("one", "a"), Example("three", "b")], encoder, keep=True)
    assert Embedding.load(encoder.id, ["one", "two", "three"]).keys() == {"one", "three"}
    assert Embedding.objects.count() == 2
    assert model.guess("one").top == "a"


@pytest.mark.parametrize(("stored_as", "top"), [("Book a flight", "a"), ("Boil an egg", "b")])
def test_retraining_takes_a_stored_vector_in_place_of_encoding_its_text(db, encoder, stored_as, top):
    Embedding.replace(encoder.id, {"one": encoder.encode(stored_as)})
    model = trainer.train([Example("one", "a"), Example("Find me lodging", "b")], encoder, keep=True)
    assert model.guess("Book a flight").top == top


async def test_a_correction_travels_in_an_export_only_when_asked_for(start_hub, tmp_path):
    hub = await start_hub(
        python("echo", examples=["Who is my manager?", "Repeat"]), python("parrot", examples=["Bird"])
    )
    label = await database.run(lessons.label, await logged(await ask(hub, "who is my  manager")), 0, "parrot", OWNER)
    await database.run(SERVICE.teach, [label], [])

    async def run(*args):
        await database.run(call_command, *args, stdout=(out := StringIO()), stderr=(notes := StringIO()))
        return out.getvalue(), notes.getvalue()

    plain, notes = await run("export")
    assert ("who is my manager" in plain, "1 correction(s) are left out" in notes) == (False, True)
    (tmp_path / "hub.yaml").write_text((await run("export", "--with-labels"))[0])
    examples = {agent.name: agent.examples for agent in file.read(tmp_path / "hub.yaml").agents}
    assert (examples["echo"], examples["parrot"]) == (("Repeat",), ("Bird", "who is my manager"))
    assert "echo loses 1 example(s)" in (await run("apply", str(tmp_path / "hub.yaml"), "--dry-run"))[1]
