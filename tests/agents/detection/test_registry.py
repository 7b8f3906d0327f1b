import re
import traceback

import pytest

from agents import detector
from agents.detection import CARDS, DetectorFailed, Found, find, is_built_in, kinds, labels, scrub
from agents.detection.registry import plugin_detectors


@pytest.fixture(autouse=True)
def no_other_detectors():
    before = dict(plugin_detectors)
    plugin_detectors.clear()
    yield
    plugin_detectors.clear()
    plugin_detectors.update(before)


def staff_ids(text):
    return [match.span() for match in re.finditer(r"S\d{5}", text)]


def test_a_detector_adds_a_kind():
    assert detector("staff-id")(staff_ids) is staff_ids
    assert kinds() == ["cards", "credentials", "staff-id"]
    assert [is_built_in(kind) for kind in kinds()] == [True, True, False]
    assert "staff-id" in labels()
    assert find("I am S12345", kinds()) == [Found(5, 11, "staff-id", "staff-id", "")]


def test_a_detector_runs_only_when_asked_for():
    detector("staff-id")(staff_ids)
    assert find("S12345", [CARDS]) == []
    assert scrub("S12345") == "S12345"


def test_finds_that_overlap_become_one_that_covers_both():
    detector("tail")(lambda text: [(22, 24), (10, 20), (12, 13), (20, 21), (21, 21)])
    spans = [(found.start, found.end, found.ending) for found in find("4242" * 4 + " and more", kinds())]
    assert spans == [(0, 20, ""), (20, 21, ""), (22, 24, "")]


@pytest.mark.parametrize("name", ["", "Staff ID", "a,b", "a]", "a" * 41, "cards", "credentials", "password", "none"])
def test_a_bad_or_built_in_name_is_refused(name):
    with pytest.raises(ValueError, match="cannot name a detector"):
        detector(name)


def test_a_detector_without_a_name_is_refused():
    with pytest.raises(TypeError, match="needs a name"):
        detector(staff_ids)


def test_an_async_detector_is_refused():
    async def later(text):
        return []

    with pytest.raises(TypeError, match="plain function"):
        detector("later")(later)


def test_two_detectors_cannot_share_a_name():
    detector("staff-id")(staff_ids)
    with pytest.raises(ValueError, match="already a detector"):
        detector("staff-id")(lambda text: [])


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match='no detector is named "staff"'):
        find("text", ["staff"])


@pytest.mark.parametrize("answer", [None, "", True, ["te"], [(0, 5)], [(-1, 2)], [(3, 1)], [(0.0, 1.0)], [(0, 1, 2)]])
def test_an_answer_that_is_not_spans_fails(answer):
    detector("odd")(lambda text: answer)
    with pytest.raises(DetectorFailed, match='"odd" must return'):
        find("text", ["odd"])


def test_a_failure_never_quotes_the_text():
    detector("number")(lambda text: [(0, int(text))])
    text = "hunter2"
    with pytest.raises(DetectorFailed, match='"number" raised ValueError') as failure:
        find(text, ["number"])
    assert failure.value.__context__ is None
    assert text not in "".join(traceback.format_exception(failure.value))
