"""A full history is never cut in the middle of a task."""

from routing.conversations.history import history_of
from routing.models import Exchange
from routing.models.records import CallRecord, ExchangePart


def test_an_answer_from_a_clients_result_goes_with_its_question():
    call = CallRecord(id="1", tool="client:weather", result="sleet")
    asked = Exchange(message="q" * 50, typed=True, parts=[ExchangePart(calls=[call])])
    answered = Exchange(message="[Results]", typed=False, parts=[ExchangePart(response="Sleet.", results=[call])])
    later = [Exchange(message="Hi", typed=True, parts=[ExchangePart(response="Hello")]) for _ in range(2)]
    for budget in range(20, 100):
        history = history_of([*later, answered, asked], budget, frozenset(), count=6)
        assert history[0].role == "user"
