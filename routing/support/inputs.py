"""Checks on the text that callers send."""

from agents.support.text import require_storable
from routing.errors import Invalid

MAX_ID_CHARS = 200


def check_text(field: str, value: str) -> None:
    try:
        require_storable(value)
    except ValueError as error:
        raise Invalid(f"{field}: {error}") from None


def check_length(field: str, value: str, limit: int) -> None:
    if len(value) > limit:
        raise Invalid(f"{field}: has {len(value):,} characters, and the limit is {limit:,}")


def check_id(field: str, value: str) -> None:
    check_length(field, value, MAX_ID_CHARS)
    check_text(field, value)
