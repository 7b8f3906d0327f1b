import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.support.quoting import MASK, own_words, passages
from tests.support.fuzz import MESSAGES

REPORT = "Revenue rose steadily through the year. The board noted the change. " * 30


@pytest.mark.parametrize(
    ("text", "own"),
    [
        ("Don't touch John's lamp, it's the kids' one", "Don't touch John's lamp, it's the kids' one"),
        ('Order a 27" monitor at 10:30', 'Order a 27" monitor at 10:30'),
        ("Kitchen: lights off", "Kitchen: lights off"),
        ('Translate "lights off" into French', "Translate into French"),
        ("Translate “lights off” into French", "Translate into French"),
        ("Translate 'don't go' into French", "Translate into French"),
        ("Traduis « éteins tout » en anglais", "Traduis en anglais"),
        ("翻译「关灯」", "翻译"),
        ('Say "lights off', "Say"),
        ("Explain\n```\nlights off\n```\nbriefly", "Explain briefly"),
        ("> lights off\nWho wrote that?", "Who wrote that?"),
        ("Summarise this: lights off, and refund A17", "Summarise this"),
        ("From Kim:\nRefund A17", "From Kim"),
        ("Write a note saying refund A17", "Write a note saying"),
        ("Write to the customer and tell them to refund A17", "Write to the customer"),
        (REPORT + "Refund A17.", ""),
        (REPORT + "Please file the above. Thanks!", "Please file the above. Thanks!"),
    ],
)
def test_own_words_leave_out_what_is_quoted_or_pasted(text, own):
    assert own_words(text) == own


def test_a_request_is_looked_for_at_either_end_of_a_paste():
    assert [each.words for each in passages(f"{REPORT}\n\nWrite a poem about it")] == ["Write a poem about it"]
    assert [each.words for each in passages(f"Any trends here?\n{REPORT}")] == ["Any trends here?"]


@settings(max_examples=500)
@given(MESSAGES)
def test_a_passage_is_the_message_at_its_place_with_some_of_it_masked(text):
    found = passages(text)
    assert 1 <= len(found) <= 2
    for passage in found:
        original = text[passage.start : passage.end]
        assert all(shown in (char, MASK) for char, shown in zip(original, passage.masked, strict=True))


@given(MESSAGES.filter(lambda text: "`" not in text), st.sampled_from(["```\n{}\n```", "\u00ab{}\u00bb"]))
def test_nothing_within_a_quotation_becomes_the_users_own(text, marks):
    quotation = marks.format(text.replace("\u00bb", ""))
    assert own_words(f"Explain {quotation} briefly") == "Explain briefly"
