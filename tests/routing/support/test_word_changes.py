import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubsite.templatetags.changes import changed_to
from routing.support.word_changes import word_changes


def changed(before, after):
    return [[run.text.strip() for run in side if run.is_changed] for side in word_changes(before, after)]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("Your ticket is closed.", "Your ticket is still open.", [["closed"], ["still open"]]),
        ("One\ntwo", "One two", [[], []]),
        ("", "New", [[], ["New"]]),
        ("今天下雨", "明天下雨", [["今"], ["明"]]),
    ],
)
def test_only_the_words_that_differ_are_marked(before, after, expected):
    assert changed(before, after) == expected


def test_one_word_is_found_in_a_long_text():
    text = "".join(f"This is rule number {number} of many.\n" for number in range(1000))
    assert changed(text, text.replace("number 500 ", "number five ")) == [["500"], ["five"]]


@given(st.text(), st.text())
def test_both_texts_come_back_whole(before, after):
    assert ["".join(run.text for run in side) for side in word_changes(before, after)] == [before, after]


def test_markup_in_either_text_stays_text():
    assert changed_to("<b> old", "<b> <i>") == {
        "before": "&lt;b&gt; <del>old</del>",
        "after": "&lt;b&gt; <ins>&lt;i&gt;</ins>",
    }
