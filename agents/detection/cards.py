"""Finds payment card numbers by their prefix, length, grouping and check digit."""

import re
from collections.abc import Iterator
from itertools import pairwise

from agents.detection.found import CARDS, Found

LABEL = "card"

# The lowest and highest first four digits, and the lengths that are issued with them.
_ISSUERS = (
    (2200, 2205, (16, 17, 18, 19)),  # Mir, Borica
    (2221, 2720, (16,)),  # Mastercard
    (3000, 3059, (14, 16)),  # Diners Club
    (3095, 3095, (14, 16)),
    (3400, 3499, (15,)),  # American Express
    (3528, 3589, (16, 17, 18, 19)),  # JCB
    (3600, 3699, (14, 16)),  # Diners Club
    (3700, 3799, (15,)),  # American Express
    (3800, 3999, (14, 16)),  # Diners Club
    (4000, 4999, (13, 16, 19)),  # Visa
    (5018, 5020, (16, 18, 19)),  # Maestro, Dankort
    (5038, 5041, (16, 18, 19)),  # Maestro, Elo
    (5060, 5090, (16, 18, 19)),  # Verve, Elo, RuPay
    (5100, 5599, (16,)),  # Mastercard
    (5893, 5893, (16, 18, 19)),  # Maestro
    (6011, 6011, (16, 19)),  # Discover
    (6060, 6089, (16,)),  # RuPay, Hipercard
    (6200, 6299, (16, 17, 18, 19)),  # UnionPay
    (6304, 6304, (16, 18, 19)),  # Maestro
    (6362, 6363, (16,)),  # Elo
    (6440, 6599, (16, 19)),  # Discover, RuPay
    (6759, 6763, (16, 18, 19)),  # Maestro
    (8100, 8171, (16, 19)),  # UnionPay
    (9792, 9792, (16,)),  # Troy
)
_LENGTHS = {prefix: lengths for low, high, lengths in _ISSUERS for prefix in range(low, high + 1)}

# The sizes of a card's groups. Sixteen digits come first, so that a security code is not taken for a fifth group.
_GROUPINGS = (
    (4, 4, 4, 4),
    (4, 4, 4, 4, 3),
    (4, 4, 4, 4, 2),
    (4, 4, 4, 4, 1),
    (4, 6, 5),
    (4, 6, 4),
    (4, 4, 4, 3),
    (4, 4, 4, 2),
    (4, 4, 4, 1),
    (4, 3, 3, 3),
    (8, 8),
    (6, 10),
    (6, 13),
    *((length,) for length in range(13, 20)),
)

_DASHES = r"\-\u00ad\u2010-\u2015\u2212\uff0d"
_GAP = rf"(?:%20|&nbsp;|[\s\u200b\u2060.+_\u00b7{_DASHES}]){{1,4}}+"
_RUN = re.compile(rf"\d(?:(?:{_GAP})?+\d){{12,}}+")
_GROUP = re.compile(r"%20|(\d+)")
_DASH = re.compile(f"[{_DASHES}]")

# What stands just before a number.
_ESCAPE = re.compile(r"(?:\\[nrt]|%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4})\Z")
_OPEN_ESCAPE = re.compile(r"%(?:2\d|09|A0)|\\u[0-9A-Fa-f]{4}")
_IBAN_START = re.compile(r"\b[A-Z]{2}\d\d (?:[A-Z0-9]{4} ){0,3}\Z")
_DIALLING_SIGN = re.compile(r"(?<!\w)\+\Z")
_CARD_WORD = re.compile(
    r"(?:card|visa|amex|diners|\bpan)[ _-]?(?:number|num|no)?(?: is)?[\s\"':=#._-]{0,4}\Z", re.IGNORECASE
)

# What makes a number a part of a longer name or a decimal. A trailing expiry or security code does not.
_JOINED_BEFORE = re.compile(r"(?:[A-Za-z0-9][_-]?|\d\.)\Z")
_JOINED_AFTER = re.compile(r"[A-Za-z]|\.\d|[_-](?!(?:\d\d[/-]\d\d(?:\d\d)?|\d{3})\b)[A-Za-z0-9]")

Span = tuple[int, int]


def find_cards(text: str) -> Iterator[Found]:
    """Yield the card numbers in a text, in order."""
    for run in _RUN.finditer(text):
        start = _skip_escape(text, run.start())
        groups = [group.span() for group in _GROUP.finditer(text, start, run.end()) if group[1]]
        yield from _cards_among(text, groups)


def _skip_escape(text: str, start: int) -> int:
    """Return where a run really starts, if its first digits end an escape such as `%22`."""
    for escape in _OPEN_ESCAPE.finditer(text, max(start - 5, 0), start + 4):
        if escape.start() < start < escape.end():
            return escape.end()
    return start


def _cards_among(text: str, groups: list[Span]) -> Iterator[Found]:
    """Yield the cards in a run of groups of digits, which may hold other numbers too."""
    sizes = tuple(end - start for start, end in groups)
    index = 0
    fours_before = 0
    while index < len(groups):
        card = None
        # An expiry, a code or a mistyped card may come first. Any deeper, this is a list or a longer number.
        if sizes[index] > 4 or (sizes[index] == 4 and fours_before <= 4):
            card = _card_at(text, groups[index : index + 5], sizes[index : index + 5])
        if card:
            yield card
            fours_before = 0
            while index < len(groups) and groups[index][0] < card.end:
                index += 1
            continue
        if sizes[index] == 4:
            fours_before += 1
        else:
            fours_before = 0
        index += 1


def _card_at(text: str, groups: list[Span], sizes: tuple[int, ...]) -> Found | None:
    """Return the card that starts with the first of these groups, if one does."""
    start = groups[0][0]
    lengths = _LENGTHS.get(int(text[start : start + 4]))
    if not lengths:
        return None
    for grouping in _GROUPINGS:
        if sizes[: len(grouping)] != grouping or sum(grouping) not in lengths:
            continue
        own = groups[: len(grouping)]
        digits = "".join(text[first:last] for first, last in own)
        if not _has_check_digit(digits):
            continue
        if _follows(_CARD_WORD, text, start) or not _looks_like_another_number(text, own, len(digits)):
            return Found(start, own[-1][1], CARDS, LABEL, f"{int(digits[-4:]):04}")
    return None


def _has_check_digit(digits: str) -> bool:
    """Apply Luhn's check."""
    total = sum(int(digit) for digit in digits[-1::-2])
    for digit in digits[-2::-2]:
        total += sum(divmod(int(digit) * 2, 10))
    return total % 10 == 0


def _looks_like_another_number(text: str, groups: list[Span], length: int) -> bool:
    """Say whether the setting speaks against a card. One number in ten has a right check digit by chance."""
    start, end = groups[0][0], groups[-1][1]
    if length == 13:  # far more often a barcode or a phone number
        return True
    if length <= 15 and _follows(_DIALLING_SIGN, text, start):
        return True
    if _follows(_IBAN_START, text, start):
        return True

    gaps = [text[left[1] : right[0]] for left, right in pairwise(groups)]
    marks = {_DASH.sub("-", gap).strip() for gap in gaps}
    if len(marks) > 1:  # two decimals or two ranges
        return True
    if sum("\n" in gap for gap in gaps) > 1:  # a column
        return True
    if gaps and gaps[0] not in ("-", ".", "_"):  # names and hashes hold no spaces
        return False
    if _JOINED_AFTER.match(text, end):
        return True
    return _follows(_JOINED_BEFORE, text, start) and not _follows(_ESCAPE, text, start)


def _follows(pattern: re.Pattern[str], text: str, start: int) -> bool:
    return pattern.search(text, max(start - 28, 0), start) is not None
