import pytest

from routing.errors import FileError
from routing.learning import labelled

AGENTS = ("billing", "travel")


@pytest.fixture
def read(tmp_path):
    def read(content, agents=AGENTS, columns=labelled.USUAL):
        (tmp_path / "file.csv").write_bytes(content.encode())
        rows = labelled.read(tmp_path / "file.csv", columns, lambda: agents)
        return [(row.text, *row.labels) for row in labelled.respell(rows, agents)]

    return read


@pytest.mark.parametrize(
    "content",
    [
        '"[urgent] Pay, now",billing\n"Fly, please",travel',
        "[urgent] Pay, now;Billing\nFly, please;travel\n",
        "\ufeffsep=;\r\nbilling;[urgent] Pay, now;\r\n;;\r\ntravel;Fly, please;\r\n",
        "billing\t[urgent] Pay, now\n\ntravel\tFly, please",
        "[urgent] Pay, now | billing\nFly, please | travel",
    ],
)
def test_the_column_of_agents_names_is_the_label(read, content):
    assert read(content) == [("[urgent] Pay, now", "billing"), ("Fly, please", "travel")]


def test_with_no_agents_the_column_that_repeats_is_the_label(read):
    assert read("a,One\nb,Two\na,Three", agents=()) == [("One", "a"), ("Two", "b"), ("Three", "a")]


def test_a_file_with_a_header_needs_no_agents_and_keeps_its_labels(tmp_path):
    (tmp_path / "file.yml").write_text('text,label\n"a\nnlu: b",out_of_scope')
    (row,) = labelled.read(tmp_path / "file.yml", agent_names=pytest.fail)
    assert row.labels == ("out_of_scope",)


@pytest.mark.parametrize(
    ("content", "agents", "message"),
    [
        ("Team;What they ask\nbilling;Pay", AGENTS, "--text-column 'What they ask' --label-column Team"),
        ("Frage,Ziel\nOne,a\nTwo,a", (), "--text-column Frage --label-column Ziel.*put the row `text,label` above"),
        ("Frage,Ziel\nOne,travel\nFrage,Ziel\nTwo,travel", AGENTS, "line 1: this looks like a header"),
        ("Question,Billing\nPay,billing", AGENTS, "line 1: this looks like a header"),
        ("Pay,biling\nFly,travel", AGENTS, 'If it is an example, .*did you mean "billing"'),
        ("One,a\nTwo,b", (), 'add a first row that marks the columns "text" and "label"'),
        ("1,Pay,billing\n2,Fly,travel", AGENTS, "add a first row"),
        ("Pay,billing\nFly, please,travel", AGENTS, "line 2: more cells than columns"),
        ("Pay, please,billing\nFly,travel", AGENTS, "line 1: more cells than columns"),
        ("Pay,billing\nFly", AGENTS, "line 2: label is missing"),
        ('Pay,billing\n"Fly,travel\nGo,travel', AGENTS, "line 2: .* closing quotation mark"),
        ("## intent:travel\n- Fly", AGENTS, "rasa data convert nlu"),
    ],
)
def test_what_is_in_doubt_is_refused_with_a_way_out(read, content, agents, message):
    with pytest.raises(FileError, match=message):
        read(content, agents)


def test_columns_that_are_named_must_be_there(read):
    with pytest.raises(FileError, match="leave those options out"):
        read("Pay,billing", columns=labelled.Columns("question", "team"))
