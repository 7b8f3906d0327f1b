"""Where a message with an inner "and" is cut. A model wrote and labelled these sentences."""

import pytest

from agents import starter
from routing.classify.cascade import classifier_for
from routing.classify.intent import RoutingQuery
from routing.classify.stages import route_locally
from routing.config import file
from tests.routing.classify.conftest import Committee
from tests.support.hubs import llm

STARTER = [agent.model_dump() for agent in file.read(starter.CONFIG).agents]
# The first request, the joint and the second.
TWO_REQUESTS = [
    ("Compare sales in March and April", ", and ", "write an email to my boss"),
    ("Draft a thank-you note to Sam and Alex", " and ", "explain how vaccines work"),
    ("Turn off the kitchen and hallway lights", " and ", "write a limerick about a cat and a dog"),
    ("Track orders A17 and B22", " and ", "tell me a joke about cats and programmers"),
    ("Explain the difference between mitosis and meiosis", " and ", "switch on the fan and the TV"),
    ("Write a poem about apples, pears, and plums", " and ", "set the thermostat to 20 degrees"),
    ("Forecast demand for June, July and August", ", then ", "draft a newsletter for parents and teachers"),
    ("Draft a letter to Dr. Singh and Dr. Moreau", " and ", "turn off the bedroom light"),
    ("Switch off the fan and turn on the lamp", " and ", "write a haiku about spring"),
    ("Refund order B22", " and ", "proofread and shorten my cover letter"),
    ("compare revenue in january and february", " and ", "write a note to mum and dad about the weekend"),
]
ONE_REQUEST = [
    "Write a thank-you letter to Maria, Chen and Omar",
    "Compare refunds, returns, and exchanges by month",
    "Dim the bedroom and living room lights to 40 percent",
    "Write a review of the food and service at our hotel",
    "Explain how rivers carve valleys and deposit sediment",
    "Look up order A17 and email me the receipt",
]
OWN_AGENTS = [
    llm("billing", examples=["pay my bill", "send my invoice", "show what I owe", "pay the rent", "list my payments"]),
    llm("travel", examples=["book a flight", "find me a hotel", "book a train", "cancel my trip", "rent a car"]),
]


@pytest.fixture(scope="module")
def committee(encoder):
    return Committee(STARTER, encoder)


@pytest.fixture(scope="module")
def keywords_only():
    return Committee([llm("billing", keywords=["invoice"]), llm("travel", keywords=["flight"])])


def shares(committee, text):
    return [intent.text for intent in committee.intents(text)]


@pytest.mark.parametrize(("first", "joint", "second"), TWO_REQUESTS)
def test_a_message_is_cut_where_its_requests_part(committee, first, joint, second):
    assert shares(committee, first + joint + second) == [first, second]


def test_without_an_encoder_no_list_is_cut():
    committee = Committee(STARTER)
    for first, joint, second in TWO_REQUESTS:
        assert shares(committee, first + joint + second) in ([first, second], [""])


@pytest.mark.parametrize("text", ONE_REQUEST)
def test_one_request_with_a_list_stays_whole(committee, text):
    assert len(committee.intents(text)) == 1


def test_a_few_examples_of_ones_own_are_enough(any_encoder):
    first, second = "pay my bill for gas and water", "book a flight to Oslo and Bergen"
    assert shares(Committee(OWN_AGENTS, any_encoder), f"{first} and {second}") == [first, second]


def test_keywords_alone_do_not_part_two_names(keywords_only):
    first, second = "send the invoice to Sam and Alex", "book a flight"
    assert shares(keywords_only, f"{first} and {second}") == [first, second]


def test_with_keywords_alone_a_close_call_leaves_the_message_whole(keywords_only):
    assert shares(keywords_only, "send me the invoice and find and book a flight") == [""]


def test_a_close_call_is_left_whole_and_unsure_enough_for_the_router_model(committee, settings):
    query = RoutingQuery("What do pandas and koalas eat and stop and reset the kitchen timer", committee.agents)
    local = route_locally(query, classifier_for(committee.model))
    assert len(local.intents) == 1
    assert local.certainty < settings.HUB_ROUTER_THRESHOLD
