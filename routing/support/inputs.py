"""Checks on the text that callers send."""

from agents.support.text import require_storable
from routing.errors import Invalid

MAX_ID_CHARS = 200


def check_text(field: str, value: str) -> None:
    try:
        require_storable(value)
    except ValueError as error:
        raise Invalid(f"{field}: {error}") from None


def check_id(field: str, value: str) -> None:
    if len(value) > MAX_ID_CHARS:
        raise Invalid(f"{field}: has {len(value):,} characters, and the limit is {MAX_ID_CHARS}")
    check_text(field, value)
