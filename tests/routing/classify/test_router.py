import asyncio
import threading

import pytest

from agents.base import Message
from routing.classify.cascade import classifier_for
from routing.classify.classifier import Guess
from routing.classify.earlier_turns import MAX_TURNS, EarlierTurns
from routing.classify.encoder import Encoder
from routing.classify.intent import Intent, PreviousAgent, RoutingQuery, Stage
from routing.classify.router import classify
from routing.classify.stages import route_locally
from tests.routing.classify.conftest import Committee
from tests.support.hubs import llm

AGENTS = [
    llm("billing", examples=["pay my bill", "send my invoice", "what do I owe"]),
    llm("house", examples=["lock the door", "open the window", "dim the lights"]),
    llm("travel", examples=["book a flight", "find me a hotel", "is my plane late"]),
    llm("kitchen", examples=["give me a recipe", "how long do I boil an egg", "what is for dinner"]),
]
REQUESTS = {
    "billing": "pay my bill send my invoice",
    "house": "lock the door open the window dim the lights",
    "travel": "book a flight find me a hotel",
    "kitchen": "give me a recipe for dinner",
}
CLAUSES = "pay my bill, lock the door and " * 30


class LengthGuess(Guess):
    def intent(self, among):
        return Intent(self.top, self.confidence, Stage.LOCAL, "By its length.")


class ByLength:
    """This classifier sends long texts to travel and short ones to billing."""

    def __init__(self, chance_of_two):
        self.chance = chance_of_two

    def guess(self, text, expected=()):
        top = "travel" if len(text) > 20 else "billing"
        return LengthGuess(text=text, source="length", top=top, confidence=0.9, scores={top: 1})

    def opening(self, before, after):
        return 0

    def likely_cuts(self, whole, cuts):
        return cuts

    def chance_of_two(self, whole, cut):
        return self.chance


class LoopBoundEncoder(Encoder):
    """Once it has a loop, this encoder reads a text only after that loop has had a turn."""

    loop = None

    def token_ids(self, text):
        if self.loop:
            turned = threading.Event()
            self.loop.call_soon_threadsafe(turned.set)
            assert turned.wait(10), "The event loop is held."
        return super().token_ids(text)


@pytest.fixture(scope="module")
def committee(encoder):
    return Committee(AGENTS, encoder)


@pytest.fixture
def earlier(committee):
    return EarlierTurns(classifier_for(committee.model))


def four_requests(repeats):
    return " and also ".join(" ".join([text] * repeats) for text in REQUESTS.values())


def after(committee, *turns):
    history = [*(Message("user", text) for text in turns), Message("assistant", "Done")]
    return RoutingQuery("And?", committee.agents, history=history)


@pytest.mark.parametrize(
    ("chance", "expected"),
    [(0, {"travel": 0.9}), (0.3, {"travel": 0.63}), (0.7, {"billing": 0.63, "travel": 0.63})],
)
def test_with_any_classifier_a_doubtful_split_lowers_the_confidence_whichever_way_it_goes(chance, expected):
    query = RoutingQuery("do a thing and also something rather longer", Committee(AGENTS).agents)
    intents = route_locally(query, ByLength(chance)).intents
    assert {intent.agent: intent.confidence for intent in intents} == pytest.approx(expected)


@pytest.mark.parametrize("repeats", [1, 3, 6])
@pytest.mark.parametrize("ending", ["", " 🙂"])
def test_a_message_of_any_length_is_split(committee, repeats, ending):
    assert committee.route(four_requests(repeats) + ending) == " + ".join(REQUESTS)


async def test_a_message_that_is_routed_again_goes_the_same_way(committee):
    query, classifier = RoutingQuery(four_requests(2), committee.agents), classifier_for(committee.model)
    first = await classify(query, classifier)
    assert len(first) == len(REQUESTS)
    assert await classify(query, classifier) == first


async def test_the_loop_runs_while_a_message_its_history_and_a_switch_of_agent_are_read(encoder):
    bound = LoopBoundEncoder(encoder.name)
    committee = Committee(AGENTS, bound)
    bound.loop = asyncio.get_running_loop()
    classifier = classifier_for(committee.model)
    earlier = EarlierTurns(classifier)
    assert await earlier.agents_for("book a flight", committee.agents) == {"travel"}
    query = after(committee, "pay my bill")
    assert await earlier.previous_agent(query) == PreviousAgent("billing")

    switch = RoutingQuery(
        "lock the door", committee.agents, {"house"}, previous=PreviousAgent("billing"), history=query.history
    )
    (intent,) = await classify(switch, classifier, encoder=bound)
    assert (intent.agent, intent.inferred) == ("house", False)


@pytest.mark.parametrize(("opening", "agent"), [("pay my bill", "billing"), ("please lock the door", "house")])
@pytest.mark.parametrize("repeats", [1, 5, 18])
async def test_a_conversation_keeps_its_agent_through_follow_ups_of_any_length(
    committee, earlier, opening, agent, repeats
):
    query = after(committee, opening, "no, not that one, do it again like you did it before " * repeats)
    assert (await earlier.previous_agent(query)).agent == agent


@pytest.mark.parametrize(("turns_since", "in_doubt"), [(MAX_TURNS - 1, True), (MAX_TURNS, False)])
async def test_only_the_last_turns_say_whom_a_conversation_is_with(committee, earlier, turns_since, in_doubt):
    query = after(committee, "book a flight", *["pay my bill"] * turns_since)
    assert await earlier.previous_agent(query) == PreviousAgent("billing", in_doubt=in_doubt)


@pytest.mark.parametrize(
    ("turn", "agents"),
    [
        ("please lock the door", {"house"}),
        ("please pay my bill and also lock the door", {"billing", "house"}),
        ("where is my parcel and also lock the door", {"post", "house"}),
        ("where is my parcel and also show my payslip", {"post", "people"}),
    ],
)
async def test_an_old_turn_is_for_each_of_its_requests_agents_however_long_the_newer_ones_are(encoder, turn, agents):
    keyworded = [llm("post", keywords=["parcel"]), llm("people", keywords=["payslip"], private=True)]
    committee = Committee([*AGENTS, *keyworded], encoder)
    earlier = EarlierTurns(classifier_for(committee.model))
    for number in range(3):
        await earlier.agents_for(f"{number} {CLAUSES}", committee.agents)
    assert await earlier.agents_for(turn, committee.agents) == agents


async def test_the_last_turn_is_split_however_long_the_others_are(committee, earlier):
    query = after(committee, CLAUSES, CLAUSES, "lock the door open the window dim the lights and also pay my bill")
    assert (await earlier.previous_agent(query)).agent == "billing"
