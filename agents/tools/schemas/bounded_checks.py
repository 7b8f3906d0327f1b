"""Replaces those of jsonschema's keywords whose cost a caller's arguments could drive up."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import Any

from jsonschema import ValidationError
from referencing.jsonschema import lookup_recursive_ref

from agents.tools.schemas.patterns import pattern_matcher

# For all the patterns of one call, in its thread's CPU time.
PATTERN_SECONDS = 0.2

Keyword = Callable[[Any, Any, Any, Any], Iterator[ValidationError]]

_seconds_left: ContextVar[float] = ContextVar("seconds_left")


def start_clock() -> None:
    _seconds_left.set(PATTERN_SECONDS)


def bounded_keywords(standard: dict[str, Keyword]) -> dict[str, Keyword]:
    def items(validator: Any, each: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        """A list of plain values needs no validator for each of them."""
        is_plain = isinstance(each, dict) and each.keys() == {"type"} and isinstance(each["type"], str)
        if not (is_plain and isinstance(value, list) and all(validator.is_type(item, each["type"]) for item in value)):
            yield from standard["items"](validator, each, value, schema)

    def additional(validator: Any, rule: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        yield from standard["additionalProperties"](validator, rule, value, _spelt_out(schema, value))

    def unevaluated(validator: Any, rule: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, dict):
            names = _evaluated_names(validator, value, schema)
            rest = {name: each for name, each in value.items() if name not in names}
            yield from standard["unevaluatedProperties"](validator, rule, rest, {})

    for_other_properties = {"additionalProperties": additional, "unevaluatedProperties": unevaluated}
    return {keyword: check for keyword, check in for_other_properties.items() if keyword in standard} | {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "uniqueItems": _unique_items,
        "items": items,
    }


def _spelt_out(schema: Any, value: Any) -> Any:
    """Replace the schema's patterns with the names that they match, so that jsonschema runs none itself."""
    patterns = schema.get("patternProperties")
    if not (patterns and isinstance(value, dict)):
        return schema
    matched = {name: True for name in value if any(_matches(pattern, name) for pattern in patterns)}
    rest = {keyword: rule for keyword, rule in schema.items() if keyword != "patternProperties"}
    return rest | {"properties": matched | schema.get("properties", {})}


def _pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, rules: Any, value: Any, _schema: Any) -> Iterator[ValidationError]:
    if not isinstance(value, dict):
        return
    for pattern, rule in rules.items():
        for name, each in value.items():
            if _matches(pattern, name):
                yield from validator.descend(each, rule, path=name, schema_path=pattern)


def _matches(pattern: str, text: str) -> bool:
    """A pattern that the hub cannot run is left to the tool, and matches here."""
    matcher = pattern_matcher(pattern)
    if not matcher:
        return True
    started = time.thread_time()
    seconds_left = _seconds_left.get()
    if seconds_left <= 0:
        raise TimeoutError
    is_match = matcher(text, seconds_left)
    _seconds_left.set(seconds_left - (time.thread_time() - started))
    return bool(is_match)


def _unique_items(_validator: Any, unique: bool, value: Any, _schema: Any) -> Iterator[ValidationError]:
    """jsonschema's own compares every object with every other."""
    if unique and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def _hashable(value: Any) -> Hashable:
    match value:
        case dict():
            return frozenset((name, _hashable(each)) for name, each in value.items())
        case list():
            return tuple(map(_hashable, value))
        case bool():
            return (bool, value)  # to Python, True is 1
    return value if isinstance(value, Hashable) else repr(value)


def _evaluated_names(validator: Any, value: dict[str, Any], schema: Any) -> set[str]:
    """Return the fields that the schema has a rule for, as `unevaluatedProperties` needs to know.

    jsonschema's own search runs patterns with no time limit, and its cost grows with the square of the fields.
    """
    if not isinstance(schema, dict):
        return set()
    names: set[str] = value.keys() & schema.get("properties", {}).keys()
    for pattern in schema.get("patternProperties", ()):
        names |= {name for name in value if _matches(pattern, name)}
    for keyword in ("additionalProperties", "unevaluatedProperties"):
        if keyword in schema:
            names |= {name for name in value.keys() - names if _fits(validator, value[name], schema[keyword])}
    for subschema in _applying(validator, value, schema):
        names |= _evaluated_names(validator, value, subschema)
    for resolved in _referred_to(validator._resolver, schema):
        there = validator.evolve(schema=resolved.contents, _resolver=resolved.resolver)
        names |= _evaluated_names(there, value, resolved.contents)
    return names


def _applying(validator: Any, value: dict[str, Any], schema: dict[str, Any]) -> Iterator[Any]:
    """Yield the subschemas that are for the object itself, and that hold for this one."""
    for keyword in ("allOf", "anyOf", "oneOf"):
        yield from (each for each in schema.get(keyword, ()) if _fits(validator, value, each))
    yield from (each for name, each in schema.get("dependentSchemas", {}).items() if name in value)
    if "if" not in schema:
        return
    if _fits(validator, value, schema["if"]):
        yield from (schema["if"], schema.get("then"))
    else:
        yield schema.get("else")


def _referred_to(resolver: Any, schema: dict[str, Any]) -> Iterator[Any]:
    for keyword in ("$ref", "$dynamicRef"):
        if keyword in schema:
            yield resolver.lookup(schema[keyword])
    if "$recursiveRef" in schema:
        yield lookup_recursive_ref(resolver)


def _fits(validator: Any, value: Any, schema: Any) -> bool:
    return next(validator.descend(value, schema), None) is None
