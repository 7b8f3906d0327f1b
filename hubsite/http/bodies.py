"""Reads the JSON that a caller sends, and says what is wrong with it."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from agents.config.spec import describe, problems
from agents.support.text import did_you_mean, storable
from routing.errors import Invalid

Model = TypeVar("Model", bound=BaseModel)

MAX_DEPTH = 64
# Reading JSON costs by its values more than by its bytes.
MAX_VALUES = 250_000
# A name that is new to the parser costs several times as much, and it holds every other thread up meanwhile.
MAX_NAMES = 30_000
# Putting more than this into words would take longer than finding them did.
MAX_PROBLEMS = 500

_COLON = ord(":")
_CONTAINERS = frozenset({dict, list})
_TOO_MANY_VALUES = f"The body has more than {MAX_VALUES:,} JSON values, which is the limit."


class ClosedBody(BaseModel):
    """Takes no field that it does not list."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_many_fields(cls, given: Any) -> Any:
        """Pydantic would make an error for each."""
        if isinstance(given, dict) and len(given) > MAX_PROBLEMS:
            raise ValueError(f"has {len(given):,} fields, and takes only {', '.join(cls.model_fields)}")
        return given


def parse(data: bytes | str, model: type[Model]) -> Model:
    return validate(load_object(data), model)


def load_object(data: bytes | str) -> dict[str, Any]:
    encoded = data.encode(errors="replace") if isinstance(data, str) else data
    check_value_count(encoded)
    try:
        return require_object(json.loads(data), may_be_deep=_count_brackets(encoded) > MAX_DEPTH)
    except RecursionError:
        raise Invalid("The body is nested too deeply.") from None
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}") from None


def check_value_count(data: bytes) -> None:
    """Without parsing it. Every value but the first follows a comma or a bracket that is outside any string."""
    may_have_too_many = _count_separators(data) > MAX_VALUES
    if not may_have_too_many and data.count(b":") <= MAX_NAMES:
        return
    strings, between = _split_at_quotes(data)
    if may_have_too_many and _count_separators(b"".join(between)) > MAX_VALUES:
        raise Invalid(_TOO_MANY_VALUES)
    names = {string for string, after in zip(strings, between[1:], strict=False) if _COLON in after}
    if len(names) > MAX_NAMES:
        raise Invalid(f"The body has more than {MAX_NAMES:,} different field names, which is the limit.")


def check_field_count(data: bytes, limit: int) -> None:
    if data.count(b":") <= limit:
        return
    _, between = _split_at_quotes(data)
    if b"".join(between).count(b":") > limit:
        raise Invalid(f"The body has more than {limit:,} named fields, which is the limit.")


def _split_at_quotes(data: bytes) -> tuple[list[bytes], list[bytes]]:
    """The strings, and what stands before, between and after them."""
    # JSON has no bare control characters, so strings that differ still do.
    unescaped = data.replace(b"\\\\", b"\x01").replace(b'\\"', b"\x02")
    if unescaped.count(b'"') // 2 > 2 * MAX_VALUES:  # each may be a string, and have a name
        raise Invalid(_TOO_MANY_VALUES)
    pieces = unescaped.split(b'"')
    return pieces[1::2], pieces[::2]


def _count_separators(data: bytes) -> int:
    return data.count(b",") + _count_brackets(data)


def _count_brackets(data: bytes) -> int:
    return data.count(b"[") + data.count(b"{")


def require_object(parsed: Any, *, may_be_deep: bool = True) -> dict[str, Any]:
    if not isinstance(parsed, dict):
        raise Invalid("The body must be a JSON object.")
    if may_be_deep and _is_too_deep(parsed):  # what the parser can read may still be too deep to validate or to store
        raise Invalid("The body is nested too deeply.")
    return parsed


def _is_too_deep(parsed: dict[str, Any]) -> bool:
    level: list[Any] = [parsed]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in inside for value in values if type(value) in _CONTAINERS]
        if not level:
            return False
    return True


def validate(parsed: dict[str, Any], model: type[Model]) -> Model:
    try:
        return model.model_validate(parsed)
    except ValidationError as error:
        if error.error_count() > MAX_PROBLEMS:
            raise Invalid(f"The body has {error.error_count():,} fields that are unknown or invalid.") from None
        found = []
        for location, message in list(problems(error))[:5]:
            if message == "unknown field":
                message += did_you_mean(str(location[-1]), model.model_fields)
            found.append(describe((location, message)))
        raise Invalid(storable("; ".join(found))[:1000]) from None
