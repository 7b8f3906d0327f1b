"""Which of an object's fields a schema has a rule for, as `unevaluatedProperties` needs to know.

jsonschema's own search runs patterns with no time limit, and its cost grows with the square of the fields.
"""

from collections.abc import Callable, Iterator
from typing import Any

from referencing.jsonschema import lookup_recursive_ref

Matches = Callable[[str, str], bool]


def evaluated_names(validator: Any, value: dict[str, Any], schema: Any, matches: Matches) -> set[str]:
    if not isinstance(schema, dict):
        return set()
    names: set[str] = value.keys() & schema.get("properties", {}).keys()
    for pattern in schema.get("patternProperties", ()):
        names |= {name for name in value if matches(pattern, name)}
    for keyword in ("additionalProperties", "unevaluatedProperties"):
        if keyword in schema:
            names |= {name for name in value.keys() - names if _fits(validator, value[name], schema[keyword])}
    for subschema in _applying(validator, value, schema):
        names |= evaluated_names(validator, value, subschema, matches)
    for resolved in _referred_to(validator._resolver, schema):
        there = validator.evolve(schema=resolved.contents, _resolver=resolved.resolver)
        names |= evaluated_names(there, value, resolved.contents, matches)
    return names


def _applying(validator: Any, value: dict[str, Any], schema: dict[str, Any]) -> Iterator[Any]:
    """The subschemas that are for the object itself, and that hold for this one."""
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
