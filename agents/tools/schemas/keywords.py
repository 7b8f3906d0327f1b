"""The JSON Schema keywords that hold plain values, and which values each can be checked with."""

from typing import Any

from agents.tools.schemas.patterns import pattern_matcher

_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_TYPE_ALIASES = {
    "str": "string",
    "int": "integer",
    "long": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "dict": "object",
    "list": "array",
}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = (
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
)

CONSTRAINTS = (*_BOUNDS, *_COUNTS, "multipleOf", "pattern", "enum", "const", "uniqueItems")
ANNOTATIONS = ("title", "description", "format", "default", "examples", "deprecated")


def is_usable(keyword: str, value: Any) -> bool:
    """Whether draft 2020-12 allows this value for one of the `CONSTRAINTS` or `ANNOTATIONS`."""
    is_number = type(value) in (int, float)
    if keyword in _BOUNDS:
        return is_number
    if keyword in _COUNTS:
        return is_number and value >= 0 and value % 1 == 0
    if keyword == "multipleOf":
        return is_number and value > 0
    if keyword == "pattern":
        return isinstance(value, str) and pattern_matcher(value) is not None
    if keyword in ("enum", "examples"):
        return isinstance(value, list) and bool(value)
    if keyword in ("uniqueItems", "deprecated"):
        return isinstance(value, bool)
    return keyword in ("const", "default") or isinstance(value, str)


def standard_types(declared: Any) -> list[str]:
    """The standard names for a `type`. Empty if one is unknown, since that one may stand for anything."""
    if not isinstance(declared, list):
        declared = [declared]
    spelt = [str(each).lower() for each in declared]
    names = [_TYPE_ALIASES.get(each, each) for each in spelt]
    if any(name not in _TYPES for name in names):
        return []
    return list(dict.fromkeys(names))


def names_in(value: Any) -> list[str]:
    """The distinct names in a list such as `required`."""
    if not isinstance(value, list):
        return []
    return list(dict.fromkeys(each for each in value if isinstance(each, str)))
