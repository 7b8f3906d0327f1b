import pytest

from routing.classify.intent import Intent, Stage
from routing.learning.evaluation import Prediction
from routing.learning.labelled import LabelledMessage
from routing.learning.metrics import measure
from routing.models.records import UsageRecord


def predicted(labels, agents, confidence, passed_over=""):
    intents = [Intent(agent, confidence, Stage.LOCAL, "", passed_over=passed_over) for agent in agents.split()]
    return Prediction(LabelledMessage(1, "text", tuple(labels.split())), intents, 1, UsageRecord())


def test_the_figures_of_a_small_run():
    report = measure(
        [
            predicted("a", "a", 0.95),
            predicted("a", "b", 0.95),
            predicted("a", "fallback", 0.3, passed_over="a"),
            predicted("b", "b a", 0.5),
            predicted("fallback", "fallback", 0.3, passed_over="b"),
            predicted("a b", "a b", 0.95),
        ],
        threshold=0.9,
    )
    expected = {
        "accuracy": 3 / 6,
        "closed_accuracy": 3 / 4,
        "out_of_scope_recall": 1,
        "calibration_error": (0.9 + 0.4 + 0.5) / 5,
        "local_share": 3 / 6,
        "local_precision": 2 / 3,
        "split_accuracy": 1,
        "wrongly_split": 1 / 5,
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected)
    assert report["agents"][0] == {"agent": "a", "messages": 4, "recall": 2 / 4, "precision": 2 / 3}
    assert (len(report["misses"]), report["confused"][0]) == (3, {"label": "a", "intent": "b", "count": 1})
