import pytest

from routing.errors import FileError
from routing.learning import labelled

NLU = """\
version: "3.1"
nlu:
- intent: travel
  metadata: {sentiment: neutral}
  examples: |
    - Book a flight: one way #cheap

    # seasonal
    - no
- synonym: NYC
  examples: |
    - the big apple
- regex: zip
  examples: |
    - \\d{5}
- lookup: city
  examples: |
    - Rome
- intent: billing
  examples:
  - text: |
      My invoice
    metadata: {sentiment: sad}
  - 3.10
- intent: unused
  examples:
responses:
  utter_hi:
  - text: Hello
stories:
- story: one
  steps:
  - intent: greet
"""


@pytest.fixture
def read(tmp_path):
    def read(content, agents=("billing", "travel"), name="nlu.yml"):
        (tmp_path / name).write_bytes(content.encode())
        rows = labelled.read(tmp_path / name, agent_names=lambda: agents)
        return [(row.line, row.text, *row.labels) for row in rows]

    return read


def one_example(text, intent="travel"):
    return f"nlu:\n- intent: {intent}\n  examples: |\n    - {text}\n"


@pytest.mark.parametrize("content", [NLU, "\ufeff" + NLU.replace("\n", "\r\n")], ids=["plain", "windows"])
@pytest.mark.parametrize("name", ["nlu.yml", "export"])
def test_only_intents_examples_are_read_each_with_its_line(read, content, name):
    assert read(content, name=name) == [
        (6, "Book a flight: one way #cheap", "travel"),
        (9, "no", "travel"),
        (21, "My invoice", "billing"),
        (24, "3.10", "billing"),
    ]


@pytest.mark.parametrize(
    "markup",
    [
        "(city)",
        "(city:NYC)",
        "(city:NYC (state))",
        '{"entity": "city", "value": "a } \\" b"}',
        '[{"entity": "city"}, {"entity": "place", "role": "to"}]',
    ],
)
def test_entity_markup_leaves_its_words(read, markup):
    content = one_example(f"To [New York]{markup} or [Rome]{markup} [sic] (please)")
    assert read(content) == [(4, "To New York or Rome [sic] (please)", "travel")]


@pytest.mark.parametrize(
    ("intent", "agents", "labels"),
    [
        ("faq/ask_hours", ["faq"], ("faq",)),
        ("out_of_scope", [], ("fallback",)),
        ("out_of_scope/other", [], ("fallback",)),
        ("nlu_fallback", [], ("fallback",)),
        ("out_of_scope", ["out_of_scope"], ("out_of_scope",)),
        ("billing+travel", [], ("billing", "travel")),
    ],
)
def test_an_intent_becomes_a_label(read, intent, agents, labels):
    assert read(one_example("Hi", intent), agents)[0][2:] == labels


def test_joined_files_and_aliases_are_read(read):
    merged = "nlu:\n- &base {intent: a, examples: [Hey]}\n- {<<: *base, intent: b}\n"
    content = one_example("One") + one_example("Two") + "---\n" + merged
    assert [row[1:] for row in read(content)] == [("One", "travel"), ("Two", "travel"), ("Hey", "a"), ("Hey", "b")]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (one_example("Hi") + "    no dash\n", 'line 5: an example is one line that begins with "- "'),
        (one_example("Hi").replace("|", ">"), r'line 3: write "examples: \|"'),
        (one_example("Hi") + "  intent: billing\n", "line 5: a second intent"),
        (one_example("Hi", "[a]"), "line 2: intent must be a name"),
        (one_example("é\x00"), "line 4: not valid YAML"),
        ("nlu:\n- intent: a\n\texamples: x", "line 3: not valid YAML"),
        ("nlu:\n- intent: a\n  examples:\n  - note: this", "line 4: an example in a list"),
        ("nlu: {intent: a}", "line 1: nlu must be a list"),
        ("nlu:\n", "no labelled messages"),
        ("intents: [greet]", 'no "nlu:" section'),
        (BOMB + "nlu: *a59", "aliases make the file more than"),
        ("nlu: &self [*self]", "line 1: this alias is inside"),
        ("nlu: " + "[" * 100, "nested more than"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_names_the_line_and_the_cause(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)
