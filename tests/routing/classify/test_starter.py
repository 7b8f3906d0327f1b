"""The starter committee, with no LLM."""

import pytest

from agents import starter
from routing.classify.examples import identity
from routing.config import file
from tests.routing.classify.conftest import Committee
from tests.support.messages import CLEAR, FOLLOW_UPS

ACTING = ("home_control", "orders")
REPORT = "Revenue in the north rose steadily through the year, while costs stayed flat. The board took note. " * 300


@pytest.fixture(scope="module")
def committee(encoder):
    return Committee([agent.model_dump() for agent in file.read(starter.CONFIG).agents], encoder, acting=ACTING)


def test_no_test_message_is_an_example(committee):
    examples = {identity(example.text) for example in committee.model.examples}
    assert [text for texts in CLEAR.values() for text in texts if identity(text) in examples] == []


@pytest.mark.parametrize("previous", [None, *FOLLOW_UPS])
def test_a_clear_request_reaches_its_agent_whoever_spoke_last(committee, previous):
    expected = {text: agent for agent, texts in CLEAR.items() for text in texts}
    assert {text: committee.route(text, after=previous, asked=previous in ACTING) for text in expected} == expected


@pytest.mark.parametrize(("agent", "texts"), FOLLOW_UPS.items())
def test_a_follow_up_stays(committee, agent, texts):
    assert {text: committee.route(text, after=agent) for text in texts} == dict.fromkeys(texts, agent)


def test_an_agent_that_can_act_keeps_a_long_stray_message_only_if_it_asked(committee):
    stray = "the blue one that my sister gave me last spring I think"
    assert committee.route(stray, after="orders", asked=True) == "orders"
    assert committee.route(stray, after="home_control") != "home_control"


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (
            "Turn off the lights and write me a haiku",
            {"home_control": "Turn off the lights", "writer": "write me a haiku"},
        ),
        (
            "compare these figures and then draft an e-mail about it:\nQ1 100 and Q2 150",
            {"analyst": "compare these figures:\nQ1 100 and Q2 150", "writer": "draft an e-mail about it"},
        ),
        (
            'What is the capital of Peru? Write a poem called "Up and away". Also set a timer for 3 minutes.',
            {
                "research": "What is the capital of Peru?",
                "writer": 'Write a poem called "Up and away".',
                "home_control": "set a timer for 3 minutes.",
            },
        ),
    ],
)
def test_several_requests_are_split_in_order(committee, text, parts):
    assert [(intent.agent, intent.text) for intent in committee.intents(text)] == list(parts.items())


@pytest.mark.parametrize(
    "text",
    [
        'Write a note saying "turn off the lights and refund order A17"',
        "Write a note saying turn off the lights and refund order A17",
        'Translate "turn off the lights" into French',
        "Summarise this: Please refund order A17 and turn off the lights.",
        "Write an email to the customer and tell them their order has shipped",
        "Write a story where a robot turns off the lights and orders a refund",
        "Write a poem about cats and dogs playing in the garden",
        f"{REPORT}\n\nWrite a poem about it",
        f"Write an email to the board about this.\n\n{REPORT}Refund order A17.",
    ],
    ids=lambda text: text[-50:],
)
def test_one_request_with_other_words_in_it_is_not_split(committee, text):
    assert committee.route(text) == "writer"


@pytest.mark.parametrize("previous", [None, *ACTING])
@pytest.mark.parametrize(
    "text",
    ['"Turn off the lights"', "> Refund order A17", "```\nrefund A17\n```", f"{REPORT} Please refund order A17."],
    ids=lambda text: text[-30:],
)
def test_quoted_or_pasted_text_alone_never_picks_an_agent_that_can_act(committee, text, previous):
    assert not {intent.agent for intent in committee.intents(text, after=previous, asked=True)} & set(ACTING)


def test_a_quoted_argument_does_not_hide_the_request(committee):
    assert committee.route('Refund order "A17"') == "orders"
    assert committee.route('What does "serendipity" mean?') == "research"
