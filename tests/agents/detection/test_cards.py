import pytest

from agents.detection import CARDS, CREDENTIALS, Found, find, scrub

VISA = "4242" * 4
SPACED = "4242 4242 4242 4242"


@pytest.mark.parametrize(
    "card",
    [
        VISA,
        "5555555555554444",
        "2223003122003222",
        "378282246310005",
        "3782 822463 10005",
        "3782 8224 6310 005",
        "3056 930902 5904",
        "6011-1111-1111-1117",
        "3566.0020.2036.0505",
        "6205 5000 0000 0000 004",
        "620550 0000000000004",
        "42424242 42424242",
        "4242 4242\r\n4242 4242",
        "４２４２" * 4,
        *(SPACED.replace(" ", gap) for gap in (" ", "  ", "\u00a0", "\u202f", "\t", " - ", "–", "+", "%20", "&nbsp;")),
    ],
)
def test_a_card_is_found_in_any_usual_spacing(card):
    assert scrub(f"Use {card}.") == "Use [card]."


@pytest.mark.parametrize("card", [VISA, SPACED, "5555-5555-5555-4444", "3782 822463 10005"])
@pytest.mark.parametrize(
    "setting",
    [
        "{} 12/26 123",
        "{} 123",
        "{} 1226 123",
        "{}-12/26",
        "12/2026 {}",
        "123 1226 {}",
        "1. {}",
        "7,{},12,26",
        '"number":"{}"',
        "https://shop.example/pay?n={}&cvv=123",
        "n%3D{}%26",
        "%22{}%22",
        "pay%20{}",
        "pay+{}",
        "LIKE '%{}%'",
        r"line\n{}\n",
        r"\u00a0{}",
        "卡号{}是",
        "_{}_",
        "card{}",
    ],
)
def test_only_the_card_is_taken_from_its_setting(card, setting):
    assert scrub(setting.format(card)) == setting.format("[card]")


@pytest.mark.parametrize("card", [VISA, SPACED])
@pytest.mark.parametrize("gap", [" ", "\n", ","])
def test_cards_in_a_row_are_found_one_by_one(card, gap):
    assert scrub(gap.join([card] * 3)) == gap.join(["[card]"] * 3)


def test_a_card_after_a_mistyped_one_is_found():
    assert scrub("1111 1111 1111 1111 5555 5555 5555 4444") == "1111 1111 1111 1111 [card]"


def test_a_card_is_known_by_its_last_four_digits():
    assert find("is 3782 822463 10005", [CARDS]) == [Found(3, 20, CARDS, "card", "0005")]


def test_cards_are_found_only_when_asked_for():
    assert find(VISA, [CREDENTIALS]) == []


def test_thirteen_digits_are_a_card_only_when_called_one():
    assert scrub("barcode 4222222222222, card number: 4222222222222") == "barcode 4222222222222, card number: [card]"


@pytest.mark.parametrize(
    "text",
    [
        "4242424242424241",
        "1234567812345670",
        "424242424242424242",
        f"9{VISA}",
        f"{VISA}00000",
        f"0.{VISA}",
        f"{VISA}.25",
        f"9fe{VISA}ab01",
        f"ORD-{VISA}",
        "42424242-4242-4242-4242-424242424242",
        "1111-4242-4242-4242-4242-1111",
        "4242.4242 4242.4242",
        "4242-4242 4242-4242",
        "4242\n4242\n4242\n4242",
        "ES91 4242 4242 4242 4242 1332",
        "+378282246310005",
        "+49 151 1234 5678",
        "2026-12-31 10:50:51.123456",
        "1798714251123456",
        "112-4242424-4242424",
        "[card ending 4242] [card ending 4242 #2] 4222222222222",
    ],
)
def test_other_numbers_are_left_alone(text):
    assert scrub(text) == text
