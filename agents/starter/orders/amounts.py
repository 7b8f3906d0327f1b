"""How much a refund is for."""

import re
from dataclasses import dataclass
from decimal import ROUND_DOWN, Decimal

_AMOUNT = re.compile(
    r"(?<!\S)(?:(?:(?:full|whole|remaining|other) )?(?:\$ ?|usd )?"
    r"(?P<number>[1-9]\d{0,2}(?:,\d{3}){1,3}(?:\.\d\d?)?|\d{1,12}(?:\.\d\d?)?)"
    r"(?: ?(?:(?P<percent>%|per ?cent)|\$|dollars?|bucks?|usd))?"
    r"|(?P<share>half|quarter)(?: (?:of )?the (?:price|amount|cost))?"
    r"|(?:full|whole|entire|remaining)(?: amount| price| balance| thing)?|fully|all|everything|rest|remainder"
    r"|what(?:'s| is) left)(?!\S)"
)
_SHARES = {"half": 50, "quarter": 25}
# Enough of an amount that ignoring it might refund too much.
_AMOUNT_LIKE = re.compile(
    r"[\d$%\u20ac\u00a3\u00bc-\u00be]|\b(?:one|half|third|quarter|part\w*|some|only|hundreds?|dollars?|cents?)\b"
)
_DURATION = re.compile(r"\b(?:\d+|one) (?:minute|hour|day|week|month|year)s?\b")


@dataclass(frozen=True)
class Amount:
    """A sum, a percentage of what was paid or, with no value, all that is left."""

    value: Decimal | None = None
    percent: bool = False

    def __str__(self) -> str:
        if self.value is None:
            return "the rest"
        return f"{self.value}%" if self.percent else f"{self.value:.2f}"

    def of(self, paid: Decimal, left: Decimal) -> Decimal:
        if self.value is None:
            return left
        return (paid * self.value / 100 if self.percent else self.value).quantize(Decimal("0.01"), ROUND_DOWN)


REST = Amount()


def take_amounts(words: str) -> tuple[list[Amount], str]:
    """The amounts, and the words that are left without them."""
    return [_amount(found) for found in _AMOUNT.finditer(words)], _AMOUNT.sub(" ", words)


def hints_at_amount(words: str) -> bool:
    return bool(_AMOUNT_LIKE.search(_DURATION.sub(" ", words)))


def _amount(found: re.Match[str]) -> Amount:
    if found["number"]:
        return Amount(Decimal(found["number"].replace(",", "")), percent=bool(found["percent"]))
    return Amount(Decimal(_SHARES[found["share"]]), percent=True) if found["share"] else REST
