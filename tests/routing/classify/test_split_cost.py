import pytest

from agents.base import Message
from routing.classify.intent import EARLIER_SPLIT_CHARS, RoutingQuery
from routing.classify.judge import Guesses
from routing.classify.previous_agent import TURNS, infer_previous
from tests.routing.classify.conftest import Committee
from tests.support.hubs import llm

CLAUSES = "pay my bill, lock the door and " * 30


@pytest.fixture
def committee():
    billing = llm("billing", examples=["pay my bill", "send my invoice", "what do I owe"])
    return Committee([billing, llm("house", examples=["lock the door", "open the window", "dim the lights"])])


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
