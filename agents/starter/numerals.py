"""Numbers that are spelt out in English."""

import re

_ONES = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_TEENS = ["ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {word: value for value, word in enumerate(["zero", *_ONES, *_TEENS])} | {
    word: 10 * value for value, word in enumerate(_TENS, start=2)
}

_TO_99 = rf"(?:(?:{'|'.join(_TENS)})[ -](?:{'|'.join(_ONES)})|{'|'.join(_VALUES)})\b"
_TO_999 = rf"(?:(?:a|{_TO_99}) hundred(?: (?:and )?{_TO_99})?|{_TO_99})"
_SPELT = re.compile(rf"\b(?:(?:a|{_TO_999}) thousand(?: (?:and )?{_TO_999})?|{_TO_999})\b")
_UNIT = re.compile(r"[ -](?:dollar|buck|percent|degree|second|minute|hour)")


def in_digits(text: str, *, lone_one: bool = False) -> str:
    """A "one" with no unit is left alone unless `lone_one`, since "refund that one" names no amount."""

    def replace(found: re.Match[str]) -> str:
        if found[0] == "one" and not (lone_one or _UNIT.match(text, found.end())):
            return found[0]
        return str(_value(found[0]))

    return _SPELT.sub(replace, text)


def _value(spelt: str) -> int:
    total = 0
    for word in re.split("[ -]", spelt):
        if word == "thousand":
            total = max(total, 1) * 1000
        elif word == "hundred":
            total += max(total % 1000, 1) * 100 - total % 1000
        else:
            total += _VALUES.get(word, 0)
    return total
