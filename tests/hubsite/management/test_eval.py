import json
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from routing.config import store
from routing.config.schema import Config
from tests.support.hubs import llm

TRAIN = "text;label\nSend me my invoice;Bills & fees\nWhy was I charged;bills & fees\n"
TRAIN += "Book a flight;travel\nFind a hotel;travel\n"
TEST = [
    {"text": "book a flight home", "label": "travel", "conversation": 1},
    {"text": "yes", "label": "travel", "conversation": 1},
    {"text": "zzz qqq", "label": "fallback"},
    {"text": "send my invoice", "label": "travle"},
]


def test_eval_with_a_training_file_scores_and_gates_and_touches_no_hub(fresh):
    fresh.write(TRAIN, "train.csv")
    fresh.write("\n".join(map(json.dumps, TEST)), "test.jsonl")
    done = fresh.run(
        "eval", "test.jsonl", "--train", "train.csv", "--json", "--predictions", "out", "--min-accuracy", "75"
    )
    assert json.loads(done.stdout)["accuracy"] == 0.75
    assert 'line 4: no routed agent named "travle" (did you mean "travel"?)' in done.stderr
    rows = [json.loads(line) for line in (fresh.folder / "out").read_text().splitlines()]
    assert [row["intent"] for row in rows] == ["travel", "travel", "fallback", "Bills & fees"]
    assert rows[1].keys() == {"text", "label", "intent", "intents", "best", "confidence", "stage"}

    done = fresh.run("eval", "test.jsonl", "--train", "train.csv", "--min-accuracy", "0.8", check=False)
    assert (done.returncode, "under the minimum" in done.stderr, "send my invoice" in done.stdout) == (1, True, True)
    assert not fresh.data.exists()


@pytest.fixture
def run(transactional_db, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, on a hub with two agents. Returns what it printed."""
    monkeypatch.chdir(tmp_path)
    store.apply(Config.parse({"agents": [llm("travel"), llm("billing", examples=["My invoice"])]}))

    def run(*args):
        call_command(*args)
        return capsys.readouterr().out

    return run


def test_importing_examples_is_all_or_nothing(run):
    Path("bad.csv").write_text("Text,Label\nBook a flight,Travel\nMy invoice,billing\nHello,nobody\n")
    with pytest.raises(CommandError, match='line 4: no agent named "nobody"'):
        run("examples", "import", "bad.csv")
    Path("good.csv").write_text("Text,Label\nBook a flight,Travel\nMy invoice,billing\n")
    run("ask", "book a flight")
    assert "would go to" in run("examples", "import", "good.csv", "--dry-run")
    assert run("examples", "import", "good.csv") == "travel: 1 new example(s)\n1 row(s) were already known\n"
    assert json.loads(run("eval", "good.csv", "--json"))["accuracy"] == 1


def test_a_sheet_with_its_own_headings_is_imported_and_scored(run):
    Path("sheet.csv").write_text("Question,Team\nBook a flight,travel\nMy receipt,billing\n")
    with pytest.raises(CommandError, match="Name yours with --text-column"):
        run("examples", "import", "sheet.csv")
    named = ("--text-column", "Question", "--label-column", "TEAM")
    assert "billing: 1 new" in run("examples", "import", "sheet.csv", *named)
    assert json.loads(run("eval", "sheet.csv", "--train", "sheet.csv", "--json", *named))["accuracy"] == 1
    with pytest.raises(CommandError, match="two different columns"):
        run("eval", "sheet.csv", "--text-column", "label")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pairs.csv", "travel,Book a flight\nfallback,Zeppelin\n"),
        (
            "nlu.yml",
            "nlu:\n- intent: travel/air\n  examples: |\n    - Book a [flight](mode)\n"
            "- intent: out_of_scope\n  examples: |\n    - Zeppelin\n",
        ),
    ],
)
def test_a_file_with_no_header_is_imported_and_scored(run, name, content):
    Path(name).write_text(content)
    assert run("examples", "import", name) == "travel: 1 new example(s)\nfallback: 1 new example(s)\n"
    assert json.loads(run("eval", name, "--json"))["accuracy"] == 1


def test_one_error_lists_every_intent_that_is_no_agent(run):
    entries = [f"- intent: {name}\n  examples: |\n    - One\n    - Two\n" for name in ("greet", "travel", "biling")]
    Path("nlu.yml").write_text("nlu:\n" + "".join(entries))
    with pytest.raises(CommandError) as raised:
        run("examples", "import", "nlu.yml")
    assert str(raised.value).splitlines()[:-1] == [
        'nlu.yml: line 4: no agent named "greet"',
        'nlu.yml: line 12: no agent named "biling" (did you mean "billing"?)',
    ]
