import json
import threading
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from agents.base import THE_HUB, Caller, Message
from agents.support import database
from routing.access.permissions import Actor
from routing.access.rights import Access
from routing.classify import trainer
from routing.config.service import ConfigService
from routing.errors import Forbidden
from routing.journal import erasure, retention
from routing.journal.feedback import give_thumb
from routing.learning import lessons
from routing.learning.verdicts import rounds
from routing.models import Decision, Embedding, LearnedExample, LearningRound, Spend
from routing.stats.status import status
from tests.routing.learning.verdicts.conftest import AGENTS
from tests.support import eventually
from tests.support.hubs import OWNER, SERVICE, access, ask, configure, logged, python, request, rows
from tests.support.teacher import caught_up, teacher
from tests.support.upstream import say

MESSAGE = "When does the zeppelin depart?"


async def routed(hub, message=MESSAGE, **fields):
    await caught_up(hub)
    intents, _ = await hub.route(request(message, **fields))
    return intents[0].agent, intents[0].stage


async def learn(hub, message=MESSAGE, **fields):
    record = await ask(hub, message, **fields)
    await caught_up(hub)
    return record


@pytest.mark.parametrize("with_encoder", [False, True])
async def test_a_message_that_the_router_model_judged_is_next_decided_locally(
    learning, start_hub, settings, upstream, request, with_encoder
):
    if with_encoder:
        settings.HUB_ENCODER = request.getfixturevalue("encoder").name
    hub = await start_hub(*AGENTS)
    assert (await learn(hub)).summary_fields()["stage"] == "llm"
    await learn(hub, "Sing me a lullaby")
    assert await routed(hub, "when does the zeppelin depart") == ("travel", "local")
    assert await routed(hub, "Sing me a lullaby") == ("fallback", "local")
    assert len(upstream.calls("router")) == 2


async def test_two_workers_run_one_round_and_learn_the_same(hub, start_hub):
    other = await start_hub()
    await learn(hub)
    assert await routed(other) == await routed(hub) == ("travel", "local")
    assert hub.services.trainer.model.guess("zeppelin").scores == other.services.trainer.model.guess("zeppelin").scores
    assert len(await rows(LearningRound.objects)) == 1


@pytest.mark.parametrize(
    ("message", "fields"),
    [
        ('What does "zeppelin timetable" mean for my zeppelin?', {}),
        ("About my zeppelin, summarise this:\nIt left at noon.", {}),
        ("zeppelin " * 100, {}),
        (MESSAGE, {"by": Access(Caller("visitors", "someone", "visitor"))}),
        (MESSAGE, {"by": access(agents=frozenset(["travel"]))}),
        ("And the zeppelin too?", {"history": [Message("user", "Hello"), Message("assistant", "Hello")]}),
    ],
)
async def test_what_does_not_stand_alone_or_speak_for_everyone_is_not_learned(hub, message, fields):
    assert (await ask(hub, message, **fields)).summary_fields()["stage"] == "llm"
    assert await rows(LearnedExample.objects) == []


async def test_a_follow_up_is_not_learned_but_a_plain_change_of_subject_is(hub):
    for message in (MESSAGE, "zeppelin at noon then", "Where are my invoices and the receipt?"):
        assert (await ask(hub, message, conversation="c")).summary_fields()["stage"] == "llm"
    assert [row.agent for row in await rows(LearnedExample.objects)] == ["travel", "billing"]


async def test_an_unsure_verdict_or_one_that_finds_two_requests_is_not_learned(hub, upstream):
    parts = [{"agent": "travel", "text": "something else"}, {"agent": "billing", "text": "not in the message"}]
    two_requests = say(json.dumps({"agent": "travel", "confidence": 0.9, "parts": parts}))
    for script in (teacher(0.65, zeppelin="travel"), two_requests):
        upstream.script("router", script)
        assert (await ask(hub, MESSAGE)).summary_fields()["stage"] == "llm"
    assert await rows(LearnedExample.objects) == []


async def test_unlogged_text_is_neither_learned_nor_sampled(learning, start_hub, settings, upstream):
    settings.HUB_LEARN_SAMPLE = 1
    leave = [f"Book my {kind} leave" for kind in ("sick", "annual", "parental", "unpaid", "study")]
    hub = await start_hub(python("hr", "echo", examples=leave, log_text=False))
    stages = [(await learn(hub, message)).summary_fields()["stage"] for message in ("Where is the payslip?", leave[0])]
    assert (stages, len(upstream.calls("router"))) == (["llm", "local"], 1)
    assert await rows(LearnedExample.objects) == []


@pytest.mark.parametrize("on_a_repeat", [False, True])
async def test_a_thumbs_down_unlearns_the_message_for_good(hub, on_a_repeat):
    record = await learn(hub)
    if on_a_repeat:
        record = await ask(hub, MESSAGE.upper())
    await database.run(give_thumb, access().caller, record.id, False)
    assert await routed(hub) == ("travel", "llm")
    await learn(hub)
    assert await routed(hub) == ("travel", "llm")


async def test_a_label_outranks_what_was_learned(hub):
    record = await learn(hub)
    label = await database.run(lessons.label, await logged(record), 0, "billing", OWNER)
    await database.run(SERVICE.teach, [label], [])
    assert await routed(hub) == ("billing", "local")


async def test_learned_text_is_quoted_nowhere_and_exported_never(hub):
    await learn(hub)
    record = await ask(hub, "when does the zeppelin depart, roughly", by=access(2))
    decision = await logged(record)
    assert decision.intent == "travel"
    await database.run(call_command, "export", "--with-labels", stdout=(exported := StringIO()))
    assert MESSAGE not in f"{record.for_caller()} {decision.reason} {decision.parts} {exported.getvalue()}"


@pytest.mark.parametrize("how", ["erase", "retention"])
async def test_erasure_and_retention_reach_the_row_its_vector_and_model(learning, start_hub, settings, encoder, how):
    settings.HUB_ENCODER = encoder.name
    hub = await start_hub(*AGENTS)
    await learn(hub)
    assert await database.run(Embedding.load, encoder.id, [MESSAGE])
    if how == "erase":
        assert (await database.run(erasure.erase, [access().caller.id]))["learned messages"] == 1
    else:
        await database.run(list, retention.prune(timezone.now() + timedelta(seconds=1)))
    assert not await database.run(Embedding.load, encoder.id, [MESSAGE])
    assert await routed(hub) == ("travel", "llm")
    assert MESSAGE not in str(hub.services.trainer.model.examples)


async def test_what_staff_drop_is_not_learned_again_and_what_they_undo_may_be(hub):
    dropped = await learn(hub)
    await learn(hub, "I lost a receipt")
    await database.run(SERVICE.drop_learned, [dropped.id])
    await database.run(SERVICE.undo_round, await database.run(LearningRound.objects.first))
    assert [row.text for row in await rows(LearnedExample.objects)] == [""]
    await caught_up(hub)
    for message in (MESSAGE, "I lost a receipt"):
        assert (await learn(hub, message)).summary_fields()["stage"] == "llm"
    assert (await routed(hub), await routed(hub, "I lost a receipt")) == (("travel", "llm"), ("billing", "local"))


async def test_changing_what_was_learned_takes_the_permission(hub):
    record = await learn(hub)
    reader = ConfigService(Actor("reader", lambda permission: permission == "routing.read_text"))
    learning_round = await database.run(LearningRound.objects.get)
    for change in ((reader.drop_learned, [record.id]), (reader.undo_round, learning_round)):
        with pytest.raises(Forbidden):
            await database.run(*change)
    assert await routed(hub) == ("travel", "local")


async def test_in_review_only_what_staff_have_seen_and_applied_is_learned(hub, settings):
    settings.HUB_LEARN = "review"
    await learn(hub)
    assert await routed(hub) == ("travel", "llm")
    seen_until = timezone.now()
    await learn(hub, "I lost a receipt")
    assert await database.run(SERVICE.apply_verdicts, seen_until) == 1
    assert (await routed(hub), await routed(hub, "I lost a receipt")) == (("travel", "local"), ("billing", "llm"))


async def test_off_keeps_no_verdict_and_uses_none(hub, start_hub, settings):
    await learn(hub)
    settings.HUB_LEARN = "off"
    restarted = await start_hub()
    assert (await ask(restarted, MESSAGE)).summary_fields()["stage"] == "llm"
    assert len(await rows(LearnedExample.objects)) == 1


@pytest.mark.parametrize("taken_for", ["fallback", "billing"])
async def test_a_new_agent_gets_what_was_learned_for_another_before_it(hub, upstream, taken_for):
    messages = [f"What does the canteen serve on {day}?" for day in ("Monday", "Tuesday", "Friday", "Sunday", "May 1")]
    upstream.script("router", teacher(canteen=taken_for))
    for message in messages:
        await ask(hub, message)
    assert await routed(hub, messages[0]) == (taken_for, "local")

    upstream.script("router", teacher(canteen="food"))
    await configure(python("food", "echo", description="Lunch"))
    assert await routed(hub, messages[0]) == ("food", "llm")
    await learn(hub, messages[0])
    assert await routed(hub, messages[0]) == ("food", "local")
    assert {(await routed(hub, message))[0] for message in messages} == {"food"}


async def test_a_changed_description_is_not_shadowed(hub, upstream):
    await learn(hub)
    upstream.script("router", teacher(zeppelin="billing"))
    await configure(AGENTS[0] | {"description": "Invoices and airships"})
    assert await routed(hub) == ("billing", "llm")


async def test_a_sample_is_off_the_requests_path_measured_learned_and_charged_to_nobody(hub, settings, upstream):
    await learn(hub)
    settings.HUB_LEARN_SAMPLE = 1
    answered = threading.Event()
    upstream.script("router", say(answered, json.dumps({"agent": "billing", "confidence": 0.9})))
    record = await ask(hub, MESSAGE)
    assert (record.summary_fields()["stage"], record.usage().cost) == ("local", 0)
    answered.set()
    await caught_up(hub)
    figures = await database.run(status, hub.snapshot.agents.values())
    assert figures["learning"] == {"calls_saved": 0, "sampled": 1, "agreement": 0}
    assert figures["cost_usd"] == 0.004
    assert [row.cost for row in await rows(Spend.objects.exclude(account=THE_HUB.account))] == [0.002]
    assert await routed(hub) == ("billing", "local")


async def test_a_sample_that_ends_after_an_erasure_stores_nothing(hub, settings, upstream):
    await learn(hub, by=access(2))
    settings.HUB_LEARN_SAMPLE = 1
    answered = threading.Event()
    upstream.script("router", say(answered, json.dumps({"agent": "billing", "confidence": 0.9})))
    await ask(hub, MESSAGE)
    await database.run(erasure.erase, [access().caller.id])
    answered.set()
    await caught_up(hub)
    assert (len(upstream.calls("router")), len(await rows(LearningRound.objects))) == (2, 1)
    assert [row.owner for row in await rows(LearnedExample.objects)] == [access(2).caller.id]


async def test_by_default_a_confident_message_stays_local_and_counts_as_a_call_saved(hub, upstream):
    for _ in range(3):
        await learn(hub)
    figures = await database.run(status, hub.snapshot.agents.values())
    assert figures["learning"] == {"calls_saved": 2, "sampled": 0, "agreement": None}
    assert len(upstream.calls("router")) == 1


async def test_learning_rests_between_retrainings_but_a_persons_change_does_not_wait(hub, monkeypatch):
    monkeypatch.setattr(trainer, "REST", 10**6)
    await learn(hub)
    model = hub.services.trainer.model
    await ask(hub, "I lost a receipt")
    await eventually(lambda: len(hub.snapshot.learned) == 2)
    await hub.services.trainer.settled()
    assert hub.services.trainer.model is model
    await configure(AGENTS[0] | {"examples": ["Charge it"]})
    assert await routed(hub, "I lost a receipt") == ("billing", "local")


async def test_verdicts_that_nobody_applies_are_bounded(hub, settings, monkeypatch):
    settings.HUB_LEARN = "review"
    monkeypatch.setattr(rounds, "MAX_LEARNED", 2)
    for number in range(4):
        await ask(hub, f"zeppelin {number}")
    await database.run(rounds.tidy)
    assert [row.text for row in await rows(LearnedExample.objects)] == ["zeppelin 2", "zeppelin 3"]
    assert len(await rows(Decision.objects)) == 4


async def test_held_verdicts_outlast_a_change_of_agents_and_a_deleted_agents_go_with_it(hub, settings):
    settings.HUB_LEARN = "review"
    for message in (MESSAGE, "I lost a receipt"):
        await ask(hub, message)
    await configure(AGENTS[1], prune=True)
    await eventually(lambda: LearnedExample.objects.count() == 1)
    await database.run(SERVICE.apply_verdicts, timezone.now())
    await caught_up(hub)
    assert [(each.text, each.outdated) for each in hub.snapshot.learned] == [(MESSAGE, True)]


async def test_an_agent_that_is_enabled_again_does_not_wait_for_learning_to_rest(hub, monkeypatch):
    await configure(AGENTS[1] | {"enabled": False})
    await caught_up(hub)
    monkeypatch.setattr(trainer, "REST", 10**6)
    await learn(hub, "I lost a receipt")
    assert await routed(hub, "I lost a receipt") == ("billing", "local")
    await configure(AGENTS[1])
    assert await routed(hub, "I lost a receipt") == ("billing", "llm")
