import pytest

from agents.base import Message
from routing.classify.earlier_turns import EarlierTurns
from routing.classify.effort import FOR_HISTORY, FOR_MESSAGE, OVERDRAFT, Effort
from routing.classify.intent import RoutingQuery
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
# Each mark is a token, and it has three readings: its first words, its last, and all of it.
DENSE = f"note: {'1-' * 180}\n{'a-' * 150}\nand {'2-' * 140}?"


@pytest.fixture
def committee(encoder):
    return Committee(AGENTS, encoder)


@pytest.fixture
def encoded(committee, monkeypatch):
    """Each text that the encoder is run on."""
    model, texts = committee.model, []
    refine, guess = model.refine, model.guess
    monkeypatch.setattr(model, "refine", lambda rough: texts.append(rough.text) or refine(rough))
    monkeypatch.setattr(model, "guess", lambda text: texts.append(text) or guess(text))
    return texts


def four_requests(repeats):
    return " and also ".join(" ".join([text] * repeats) for text in REQUESTS.values())


def after(committee, *turns):
    history = [*(Message("user", text) for text in turns), Message("assistant", "Done")]
    return RoutingQuery("And?", committee.agents, history=history)


async def exhausted(committee):
    earlier = EarlierTurns(committee.model)
    for number in range(9):
        await earlier.possible_agents(f"{number} {CLAUSES}", committee.agents)
    return earlier


@pytest.mark.parametrize("repeats", [1, 3, 6])
@pytest.mark.parametrize("ending", ["", " 🙂"])
def test_a_message_of_any_length_is_split_within_its_effort(committee, encoded, repeats, ending):
    assert committee.route(four_requests(repeats) + ending) == " + ".join(REQUESTS)
    assert 0 < sum(map(committee.model.cost, encoded)) <= FOR_MESSAGE


def test_a_message_is_still_read_whole_when_the_effort_is_exhausted(committee, encoded):
    query = RoutingQuery(four_requests(1), committee.agents, effort=Effort(-OVERDRAFT))
    assert len(route_locally(query, committee.model).intents) == 1
    assert encoded == [query.text]


async def test_routing_a_message_again_encodes_nothing_and_gives_the_same(committee, encoded):
    query = RoutingQuery(four_requests(2), committee.agents)
    first = await classify(query, committee.model)
    encoded.clear()
    query.effort.left = -OVERDRAFT
    assert await classify(query, committee.model) == first
    assert len(first) == len(REQUESTS)
    assert encoded == []


@pytest.mark.parametrize("turn", [DENSE, CLAUSES, "it is a little too warm in here for my liking"])
async def test_a_whole_history_shares_one_effort(committee, encoded, turn):
    earlier, turns = EarlierTurns(committee.model), [f"{number} {turn}" for number in range(10)]
    for text in reversed(turns):
        await earlier.possible_agents(text, committee.agents)
    await earlier.previous_agent(after(committee, *turns))
    assert sum(map(committee.model.cost, encoded)) <= FOR_HISTORY


async def test_the_newest_turns_have_first_claim_on_the_encoder(committee, encoded):
    turns = [f"there is a draught {word} " * 18 for word in ("here", "there", "again")]
    await EarlierTurns(committee.model).previous_agent(after(committee, *turns))
    assert turns[-1] in encoded
    assert turns[0] not in encoded


async def test_every_turn_of_an_ordinary_history_may_be_encoded(committee, encoded):
    turns = ["there is a draught", "no, the other one", "it is still a bit chilly where I am sitting", "and now?"]
    await EarlierTurns(committee.model).previous_agent(after(committee, *turns))
    assert set(turns) <= set(encoded)


@pytest.mark.parametrize(("opening", "agent"), [("pay my bill", "billing"), ("please lock the door", "house")])
@pytest.mark.parametrize("repeats", [1, 5, 18])
async def test_a_conversation_keeps_its_agent_through_follow_ups_of_any_length(committee, opening, agent, repeats):
    query = after(committee, opening, "no, not that one, do it again like you did it before " * repeats)
    assert (await EarlierTurns(committee.model).previous_agent(query)).agent == agent


@pytest.mark.parametrize(
    ("turn", "agents"),
    [
        ("please pay my bill and also lock the door", {"billing", "house"}),
        ("where is my parcel and also lock the door", {"post", "house"}),
        ("where is my parcel and also show my payslip", {"post", "people"}),
    ],
)
async def test_a_turn_that_is_read_in_haste_may_be_for_any_of_its_requests_agents(encoder, turn, agents):
    keyworded = [llm("post", keywords=["parcel"]), llm("people", keywords=["payslip"], private=True)]
    committee = Committee([*AGENTS, *keyworded], encoder)
    earlier = await exhausted(committee)
    assert await earlier.possible_agents(turn, committee.agents) >= agents


async def test_a_plain_turn_that_is_read_in_haste_is_for_one_agent(committee):
    earlier = await exhausted(committee)
    assert await earlier.possible_agents("please lock the door", committee.agents) == {"house"}


async def test_a_turn_whose_halves_alone_are_read_in_haste_is_doubted_too(committee):
    turn = f"{'pay my bill ' * 14}and also {'lock the door book a flight ' * 6}"
    assert await EarlierTurns(committee.model).possible_agents(turn, committee.agents) >= {"billing", "house", "travel"}


async def test_the_last_turn_is_split_whatever_the_others_have_cost(committee):
    query = after(committee, CLAUSES, CLAUSES, "lock the door open the window dim the lights and also pay my bill")
    earlier = await exhausted(committee)
    assert (await earlier.previous_agent(query)).agent == "billing"
