"""Puts pydantic's validation errors into the hub's words, each with the place that it is about."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

Location = tuple[str | int, ...]
Problem = tuple[Location, str]

_WORDING = {
    "missing": "is required",
    "extra_forbidden": "unknown field",
    "string_type": "must be text",
    "tuple_type": "must be a list",
    "list_type": "must be a list",
    "dict_type": "must be a mapping of names to values",
    "model_type": "must be a mapping of fields",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "string_unicode": "contains a lone surrogate, which is not valid Unicode",
}


def problems(error: ValidationError) -> Iterator[Problem]:
    """Yield each error's place and message. No message quotes the value, which may be a secret."""
    return ((each["loc"], wording(each)) for each in error.errors())


def wording(each: Mapping[str, Any]) -> str:
    message: str = each["msg"].removeprefix("Value error, ").replace("Input should", "must")
    limit = each.get("ctx", {}).get("max_length")
    if limit:
        message = f"is longer than {limit:,} characters"
    return _WORDING.get(each["type"], message)


def describe(problem: Problem) -> str:
    location, message = problem
    path = ""
    for part in location:
        if isinstance(part, int):
            path += f"[{part}]"
        else:
            path += f".{part}"
    path = path.lstrip(".")
    return f"{path}: {message}" if path else message
