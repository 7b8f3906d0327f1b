import json
import uuid

import pytest
from django.core.management import CommandError, call_command

from agents.models import AgentConfig
from routing.config.schema import Config
from routing.learning.drafting import model
from routing.models import ExampleEdit, Label
from tests.support.hubs import SERVICE, llm
from tests.support.upstream import HANG, delta, error, say, stream
from tests.support.writer import asked_for, by_agent, wrote

AGENTS = [
    llm("billing", description="Invoices and payments", examples=["My invoice"]),
    llm("travel", description="Flights and hotels"),
    llm("shouter", description="Shouts", keywords=["shout"]),
    llm("blank"),
    llm("hidden", description="Never routed", routed=False),
]
ANSWER = json.dumps({"examples": ["Pay now"]})


@pytest.fixture(autouse=True)
def script(transactional_db, upstream, settings):
    settings.HUB_AGENT_MODEL = "writer"
    SERVICE.apply(Config.parse({"agents": AGENTS}))

    def script(**scripts):
        usual = {"billing": [wrote("Pay now")], "travel": [wrote("Fly me")], "fallback": [wrote("Zeppelin")]}
        upstream.script("writer", by_agent(**usual | scripts))

    script()
    return script


@pytest.fixture
def draft(capsys):
    def draft(*args):
        call_command("examples", "draft", *args)
        return capsys.readouterr()

    return draft


def drafts():
    return [(edit.agent, edit.added) for edit in ExampleEdit.objects.filter(lesson=None)]


def test_what_the_model_writes_waits_as_marked_drafts(draft, script):
    near_misses = [{"text": "Refund my flight", "agent": "Billing"}, {"text": "A cheaper room", "agent": "travel"}]
    script(billing=[wrote("Pay now", near_misses=near_misses)])
    printed = draft()
    assert drafts() == [
        ("billing", ["Pay now", "Refund my flight"]),
        ("travel", ["A cheaper room", "Fly me"]),
        ("fallback", ["Zeppelin"]),
    ]
    assert set(ExampleEdit.objects.values_list("author", "model_written")) == {("terminal", True)}
    assert AgentConfig.objects.get(name="billing").examples == ["My invoice"]
    assert "/review/replay/" in printed.out
    assert "shouter is passed over" in printed.err
    assert "blank is passed over" in printed.err


def test_the_model_gets_descriptions_and_languages_and_nobodys_words(draft, upstream):
    Label.objects.create(decision=uuid.uuid4(), text="My card is 4242", agent="billing", confidence=0)
    draft("billing", "--languages", "de, es,DE")
    calls = upstream.calls("writer")
    assert sorted(asked_for(call.body) for call in calls) == ["billing", "fallback"]
    for call in calls:
        sent = json.dumps(call.body)
        assert [text for text in ("Flights and hotels", "Invoices and", ": de, es.") if text not in sent] == []
        assert [text for text in ("4242", "My invoice", "Never routed") if text in sent] == []


def test_a_dry_run_prints_the_examples_and_the_replay_and_stores_nothing(draft, script):
    draft("billing")
    script(billing=[wrote("Settle up")])
    printed = draft("billing", "--dry-run").out
    assert "billing\tSettle up" in printed
    assert "recent and labelled messages" in printed
    assert drafts() == [("billing", ["Pay now"]), ("fallback", ["Zeppelin"])]


def test_a_second_run_replaces_only_the_model_written_drafts_of_its_agents(draft, script):
    draft()
    ExampleEdit.objects.create(agent="billing", added=["Typed"], removed=["Pay now"], author="terminal")
    script(billing=[wrote("Pay now", "typed!", "Settle up", near_misses=[{"text": "A room", "agent": "travel"}])])
    assert "in place of the earlier model-written draft by terminal" in draft("billing").out
    assert drafts() == [
        ("travel", ["Fly me"]),
        ("fallback", ["Zeppelin"]),
        ("billing", ["Typed"]),
        ("billing", ["Settle up"]),
    ]


@pytest.mark.parametrize("author", ["teammate", "terminal"])
def test_drafting_for_one_agent_leaves_the_draft_for_fallback(draft, upstream, author):
    ExampleEdit.objects.create(agent="fallback", added=["Read"], removed=[], author=author, model_written=True)
    assert "fallback keeps the model-written draft" in draft("billing").err
    assert drafts() == [("fallback", ["Read"]), ("billing", ["Pay now"])]
    assert [asked_for(call.body) for call in upstream.calls("writer")] == ["billing"]


@pytest.mark.parametrize("args", [[], ["fallback"]], ids=["every agent", "named"])
@pytest.mark.parametrize(("asker", "editor"), [("teammate", None), ("terminal", "teammate")])
def test_no_run_replaces_a_draft_that_a_colleague_asked_for_or_edited(draft, args, asker, editor):
    ExampleEdit.objects.create(agent="fallback", added=["Good", "Bad"], removed=[], author=asker, model_written=True)
    if editor:
        ExampleEdit.objects.create(agent="fallback", added=[], removed=["Bad"], author=editor)
    assert f"beside the earlier model-written draft by {asker}" in draft(*args).out
    assert (drafts()[0], drafts()[-1]) == (("fallback", ["Good", "Bad"]), ("fallback", ["Zeppelin"]))


def test_a_draft_that_was_applied_is_not_replaced_or_repeated(draft):
    draft("billing")
    SERVICE.teach([], list(ExampleEdit.objects.all()))
    assert "2 message(s) were left out" in draft("billing").out
    assert (drafts(), ExampleEdit.objects.count()) == ([], 2)


def test_invalid_and_repeated_entries_are_left_out(draft, script):
    invalid = [7, None, ["a"], "", "...", "x" * 501, "two\nlines", "a\x00b", "a\ud800", "a\x1b[2J", "MY INVOICE?"]
    near_misses = [{"text": "Who?", "agent": "nobody"}, {"text": "Hm", "agent": ["billing"]}, {"agent": "billing"}]
    script(billing=[wrote(" Pay  now\n", "pay now", *invalid, near_misses=near_misses)])
    assert "15 message(s) were left out" in draft("billing").out
    assert drafts()[0] == ("billing", ["Pay now"])


def test_a_flood_of_examples_is_cut_short(draft, script):
    script(billing=[wrote(*(f"Invoice {number}" for number in range(1000)))])
    draft("billing")
    assert len(drafts()[0][1]) == 48


@pytest.mark.parametrize(
    "responses",
    [
        [say(f"Here you go {{as asked}}:\n```json\n{ANSWER}\n```\nEnjoy!")],
        [say('<think>{"examples": ["Hmm"]}</think>', ANSWER)],
        [say(f'{{"result": {ANSWER}}}')],
        [say("1. Pay now"), say(ANSWER)],
        [stream(delta('{"examples": ["Pa', "length")), say(ANSWER)],
        [error(400, "response_format is not supported"), say(ANSWER)],
    ],
    ids=["fence", "thinking", "wrapped", "prose", "cut off", "no schemas"],
)
def test_replies_are_read_leniently(draft, script, responses):
    script(billing=responses)
    draft("billing")
    assert drafts()[0] == ("billing", ["Pay now"])


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(401, "bad key"), "bad key"),
        (error(404, "no such model"), "Set HUB_AGENT_MODEL"),
        (say("Sorry"), "no usable reply in two tries"),
        (wrote(), "no usable reply in two tries"),
        (stream(delta(finish_reason="content_filter")), "declined"),
        (stream(HANG), "did not finish"),
    ],
)
def test_one_agents_failure_loses_neither_the_others_nor_its_earlier_draft(draft, script, monkeypatch, response, cause):
    monkeypatch.setattr(model, "SECONDS", 2)
    draft("billing")
    script(billing=[response])
    with pytest.raises(CommandError, match=f"nothing was written for billing: writer .*{cause}"):
        draft()
    assert drafts() == [("billing", ["Pay now"]), ("travel", ["Fly me"]), ("fallback", ["Zeppelin"])]


def test_a_keywords_only_agent_is_written_for_when_named(draft, script):
    script(shouter=[wrote("Louder")])
    assert "messages without a keyword will too" in draft("shouter").err
    assert drafts()[0] == ("shouter", ["Louder"])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["biling"], 'did you mean "billing"'),
        (["blank"], "no description"),
        (["hidden"], "never chooses hidden"),
        (["--languages", "de;es"], "not a language"),
        (["--languages", "aa,bb,cc,dd,ee,ff,gg,hh,ii"], "up to 8"),
    ],
)
def test_what_cannot_be_written_is_refused_before_the_model_is_asked(draft, upstream, args, message):
    with pytest.raises(CommandError, match=message):
        draft(*args)
    assert upstream.calls("writer") == []


def test_with_no_model_it_says_how_to_set_one(fresh):
    done = fresh.run("examples", "draft", check=False)
    assert (done.returncode, "Set OPENROUTER_API_KEY" in done.stderr) == (1, True)
