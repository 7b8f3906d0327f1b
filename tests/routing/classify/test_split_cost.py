import pytest

from agents.base import Message
from routing.classify.intent import EARLIER_SPLIT_CHARS, RoutingQuery
from routing.classify.judge import Guesses
from routing.classify.previous_agent import TURNS, infer_previous
from tests.routing.classify.conftest import Committee
from tests.support.hubs import llm

CLAUSES = "pay my bill, lock the door and " * 30
AGENTS = [
    llm("billing", examples=["pay my bill", "send my invoice", "what do I owe"]),
    llm("house", examples=["lock the door", "open the window", "dim the lights"]),
]


@pytest.fixture
def committee():
    return Committee(AGENTS)


@pytest.fixture
def read(monkeypatch):
    """Each text that the model is asked about."""
    texts, fine = set(), Guesses.fine
    monkeypatch.setattr(Guesses, "fine", lambda self, words: texts.add(words) or fine(self, words))
    return texts


async def test_the_long_messages_of_a_history_are_read_once(committee, read):
    assert len(CLAUSES) > EARLIER_SPLIT_CHARS
    history = [Message("user", f"{number} {CLAUSES}") for number in range(TURNS)] + [Message("assistant", "Done")]
    assert await infer_previous(RoutingQuery("And?", committee.agents, history=history), committee.model)
    assert len(read) == TURNS


@pytest.mark.parametrize(
    ("follow_up", "is_encoded"), [("and?", True), (f"here: ```{CLAUSES}```", True), (CLAUSES, False)]
)
async def test_a_turn_is_not_encoded_once_much_more_has_been_said(encoder, monkeypatch, follow_up, is_encoded):
    committee, opening = Committee(AGENTS, encoder), "there is a draught"
    encoded, refine, guess = [], committee.model.refine, committee.model.guess
    monkeypatch.setattr(committee.model, "refine", lambda rough: encoded.append(rough.text) or refine(rough))
    monkeypatch.setattr(committee.model, "guess", lambda text: encoded.append(text) or guess(text))
    history = [Message("user", opening), Message("user", follow_up), Message("assistant", "Done")]
    await infer_previous(RoutingQuery("And?", committee.agents, history=history), committee.model)
    assert (opening in encoded) == is_encoded


@pytest.mark.parametrize(("opening", "agent"), [("pay my bill", "billing"), ("please lock the door", "house")])
@pytest.mark.parametrize("follow_up", ["and again?", "no, not that one, do it again like you did it before " * 5])
async def test_a_conversation_keeps_its_agent_through_follow_ups_of_any_length(encoder, opening, agent, follow_up):
    committee = Committee(AGENTS, encoder)
    history = [Message("user", opening), Message("user", follow_up), Message("assistant", "Done")]
    previous = await infer_previous(RoutingQuery("And?", committee.agents, history=history), committee.model)
    assert previous.agent == agent
