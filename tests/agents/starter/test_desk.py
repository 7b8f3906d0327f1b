import pytest

from agents.errors import AgentError, Fault
from agents.starter.desk import relevance
from agents.starter.desk.tools import search


@pytest.fixture
def docs(settings, tmp_path):
    settings.HUB_DOCS_DIR = tmp_path / "docs"
    settings.HUB_DOCS_DIR.mkdir()
    return settings.HUB_DOCS_DIR


@pytest.mark.parametrize(
    ("question", "ending"),
    [
        ("What is 17 times 23?", "= 391"),
        ("15% of 840", "= 126"),
        ("What's 128 divided by 16?", "= 8"),
        ("Multiply 46 by 12", "= 552"),
        ("subtract five from twenty-one", "= 16"),
        ("(2+3)*4 - 1,000", "= -980"),
        ("0.1 + 0.2", "= 0.3"),
        ("what is the square root of 144", "= 12"),
        ("What's the average of 12, 19, 31 and 44?", "= 26.5"),
        ("What is 5 / 0?", "Division by zero is undefined."),
        ("9^9^9", "not a real number."),
    ],
)
async def test_arithmetic_is_worked_out(desk, question, ending):
    assert (await desk.say(question, intent="analyst")).endswith(ending)


@pytest.mark.parametrize(
    ("question", "heading"),
    [
        ("What is a circuit breaker?", "Circuit breaker"),
        ("How does the circuit breaker work?", "Circuit breaker"),
        ("What is a stand-in?", "Stand-ins"),
        ("What does the manual say about API keys?", "API keys"),
        ("Search the documentation for rate limits", "Rate limits"),
    ],
)
async def test_the_manual_is_quoted_and_cited(desk, question, heading):
    reply = await desk.say(question, intent="research")
    assert reply.startswith("> ")
    assert reply.endswith(f".md`, {heading}")


@pytest.mark.parametrize(
    "question",
    [
        "What is the speed of light?",
        "What is light?",
        "Who painted the Mona Lisa?",
        "Who invented the circuit breaker?",
        "Who invented the thermostat?",
        "How do noise-cancelling headphones work?",
        "Compare our conversion rates month over month",
        "What is Python?",
        "What is 100 + 10%?",
        "What is it?",
        "1984",
    ],
)
async def test_the_rest_is_declined(desk, question):
    with pytest.raises(AgentError) as raised:
        await desk.say(question, intent="research")
    assert raised.value.fault is Fault.DECLINED


async def test_when_asked_by_name_it_says_what_it_can_do(desk):
    assert "arithmetic" in await desk.say("Who painted the Mona Lisa?", intent="desk")


async def test_it_answers_from_the_operators_documents(desk, docs):
    (docs / "leave.txt").write_text("Welcome.\n\nEmployees get 25 vacation days a year.")
    reply = await desk.say("How many vacation days do employees get?", intent="research")
    assert reply == "> Employees get 25 vacation days a year.\n\nSource: `leave.txt`, leave"


async def test_search_ranks_a_heading_above_a_mention(docs):
    (docs / "a.md").write_text("# Lunch\nNo parking.\n\n```\n# Parking\n```\n# Parking\nBehind the building.")
    assert [hit["heading"] for hit in await search("parking")] == ["Parking", "Lunch"]


async def test_search_notices_a_changed_file(docs):
    (docs / "a.md").write_text("apples")
    assert await search("apples")
    (docs / "a.md").write_text("pears")
    assert not await search("apples")


async def test_search_stays_inside_its_folder(docs):
    (docs.parent / "outside.md").write_text("apples")
    (docs / "link.md").symlink_to(docs.parent / "outside.md")
    assert await search("apples") == []


@pytest.mark.parametrize("query", ['"apples', "apples NOT apples", "heading: apples*", "NEAR(apples"])
async def test_a_query_is_text_and_not_syntax(docs, query):
    (docs / "a.md").write_text("apples")
    assert len(await search(query)) == 1


def test_a_row_need_not_repeat_the_name_of_its_document():
    table = "| From | How |\n|---|---|\n| The chat | Paste it |\n| The terminal | Name the file |"
    hit = {"source": "files.md", "heading": "Sending", "text": table}
    assert relevance.best("how do i send files?", [hit]) == (hit, table)
