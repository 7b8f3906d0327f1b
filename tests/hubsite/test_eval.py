import json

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


def test_importing_examples_is_all_or_nothing(fresh):
    fresh.run("apply", fresh.write({"agents": [llm("travel"), llm("billing", examples=["My invoice"])]}))
    fresh.write("Text,Label\nBook a flight,Travel\nMy invoice,billing\nHello,nobody\n", "bad.csv")
    assert 'line 4: no agent named "nobody"' in fresh.run("examples", "import", "bad.csv", check=False).stderr
    fresh.write("Text,Label\nBook a flight,Travel\nMy invoice,billing\n", "good.csv")
    fresh.run("ask", "book a flight")
    assert "would go to" in fresh.run("examples", "import", "good.csv", "--dry-run").stdout
    assert (
        fresh.run("examples", "import", "good.csv").stdout == "travel: 1 new example(s)\n1 row(s) were already known\n"
    )
    assert json.loads(fresh.run("eval", "good.csv", "--json").stdout)["accuracy"] == 1


def test_a_sheet_with_its_own_headings_is_imported_and_scored(fresh):
    fresh.run("apply", fresh.write({"agents": [llm("travel"), llm("billing")]}))
    fresh.write("Question,Team\nBook a flight,travel\nMy invoice,billing\n", "sheet.csv")
    assert "--text-column" in fresh.run("examples", "import", "sheet.csv", check=False).stderr
    named = ("--text-column", "Question", "--label-column", "TEAM")
    assert "billing: 1 new" in fresh.run("examples", "import", "sheet.csv", *named).stdout
    assert json.loads(fresh.run("eval", "sheet.csv", "--train", "sheet.csv", "--json", *named).stdout)["accuracy"] == 1
    assert "two different columns" in fresh.run("eval", "sheet.csv", "--text-column", "label", check=False).stderr
