import re
from collections import Counter

import pytest
from hypothesis import example, given, settings

from routing.classify.split import MAX_PARTS
from tests.routing.classify.conftest import Committee
from tests.support.fuzz import MESSAGES
from tests.support.hubs import llm


@pytest.fixture(scope="module")
def committee():
    return Committee([llm("billing", keywords=["invoice"]), llm("travel", keywords=["flight", "hotel"])])


def words_in(text):
    return Counter(word for word in re.findall(r"\w+", text.lower()) if word not in ("and", "then", "also"))


@settings(max_examples=300)
@given(first=MESSAGES, second=MESSAGES)
@example(first="?", second="please")
def test_splitting_loses_and_repeats_no_word(committee, first, second):
    text = f"Send me my invoice{first}, then book a flight to Rome {second}"
    intents = committee.intents(text)
    assert 1 <= len(intents) <= MAX_PARTS
    assert all(0 <= intent.confidence <= 1 for intent in intents)
    if len(intents) > 1:
        assert sum((words_in(intent.text) for intent in intents), Counter()) == words_in(text)
