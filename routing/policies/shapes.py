"""Describes the values that a part of a condition can have, and reads such a description from a tool's schema."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from agents.tools.schemas.references import find_reference

MAX_DEPTH = 8
NUMBERS = frozenset({"int", "uint", "double"})

_OF_SCHEMA = {
    "integer": "int",
    "number": "double",
    "string": "string",
    "boolean": "bool",
    "null": "null_type",
    "array": "list",
    "object": "map",
}
_OF_VALUE = {bool: "bool", int: "int", float: "double", str: "string", bytes: "bytes", list: "list", dict: "map"}


@dataclass(frozen=True)
class Shape:
    # These are CEL's names for types. With none, the value could be anything.
    types: frozenset[str] = frozenset()
    # All of its values, if those are known.
    choices: tuple[Any, ...] | None = None
    low: float = -math.inf
    high: float = math.inf
    pattern: str = ""
    # What a string is the name of.
    names: Literal["", "agent", "caller", "group"] = ""
    item: "Shape | None" = None
    fields: Mapping[str, "Shape"] = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    # Whether a map has no keys but its `fields`.
    closed: bool = False

    def may_be(self, name: str) -> bool:
        return not self.types or name in self.types


ANYTHING = Shape()


def of_type(*types: str, **details: Any) -> Shape:
    return Shape(frozenset(types), **details)


def record(**fields: Shape) -> Shape:
    return of_type("map", fields=fields, required=frozenset(fields), closed=True)


def type_of(value: Any) -> str:
    return _OF_VALUE.get(type(value), "null_type")


def of_value(value: Any) -> Shape:
    return of_type(type_of(value), choices=(value,))


def either(alternatives: Iterable[Shape]) -> Shape:
    """Return the shape of a value that may have any of these."""
    shapes = list(alternatives)
    if not shapes or not all(shape.types for shape in shapes):
        return ANYTHING
    if len(shapes) == 1:
        return shapes[0]
    choices = None
    if all(shape.choices is not None for shape in shapes):
        choices = tuple(value for shape in shapes for value in shape.choices or ())
    numbers = [shape for shape in shapes if shape.types & NUMBERS]
    patterns = {shape.pattern for shape in shapes if "string" in shape.types}
    items = [shape.item or ANYTHING for shape in shapes if "list" in shape.types]
    maps = [shape for shape in shapes if "map" in shape.types]
    keys = dict.fromkeys(key for shape in maps for key in shape.fields)
    return Shape(
        types=frozenset().union(*(shape.types for shape in shapes)),
        choices=choices,
        low=min((shape.low for shape in numbers), default=-math.inf),
        high=max((shape.high for shape in numbers), default=math.inf),
        pattern=patterns.pop() if len(patterns) == 1 else "",
        item=either(items) if items else None,
        fields={key: either(shape.fields[key] for shape in maps if key in shape.fields) for key in keys},
        required=frozenset(key for key in keys if all(key in shape.required for shape in maps)),
        closed=all(shape.closed for shape in maps),
    )


def of_schema(schema: Any, root: Any = None, within: tuple[int, ...] = ()) -> Shape:
    """Return the shape of a schema's values. Where that is hard to be sure of, it allows more and never less."""
    root = root or schema
    if not isinstance(schema, dict) or id(schema) in within or len(within) > MAX_DEPTH:
        return ANYTHING
    within = (*within, id(schema))
    alternatives = schema.get("anyOf") or schema.get("oneOf")
    if "properties" in schema or "type" in schema or "enum" in schema or "const" in schema:
        shape = _of_plain_schema(schema, root, within)
    elif isinstance(schema.get("$ref"), str):
        shape = of_schema(find_reference(schema["$ref"], root), root, within)
    elif alternatives:
        shape = either(of_schema(each, root, within) for each in alternatives)
    elif len(schema.get("allOf", ())) == 1:
        shape = of_schema(schema["allOf"][0], root, within)
    else:
        return ANYTHING
    if schema.get("default", ...) is None:  # it is filled in, whatever the type says
        return either([shape, of_value(None)])
    return shape


def _of_plain_schema(schema: dict[str, Any], root: dict[str, Any], within: tuple[int, ...]) -> Shape:
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    declared = schema.get("type", [])
    if isinstance(declared, str):
        declared = [declared]
    types = {_OF_SCHEMA[name] for name in declared if name in _OF_SCHEMA}
    if not types:
        types = {type_of(value) for value in choices or [{}]}
    if choices and "default" in schema:
        choices = [*choices, schema["default"]]
    required = schema.get("required")
    # A default is filled in unchecked, so it may lie outside the bounds.
    default = [schema["default"]] if type(schema.get("default")) in (int, float) else []
    return Shape(
        types=frozenset(types),
        choices=tuple(choices) if choices and not types & {"list", "map"} else None,
        low=min([_bound(schema, "minimum", "exclusiveMinimum", -math.inf), *default]),
        high=max([_bound(schema, "maximum", "exclusiveMaximum", math.inf), *default]),
        pattern="" if isinstance(schema.get("default"), str) else schema.get("pattern", ""),
        item=None if "prefixItems" in schema else of_schema(schema.get("items"), root, within),
        fields={name: of_schema(each, root, within) for name, each in schema.get("properties", {}).items()},
        required=frozenset(required if isinstance(required, list) else ()),
        closed=schema.get("additionalProperties") is False and "patternProperties" not in schema,
    )


def _bound(schema: dict[str, Any], inclusive: str, exclusive: str, no_bound: float) -> float:
    if type(schema.get(exclusive)) in (int, float):
        return math.nextafter(schema[exclusive], -no_bound)
    bound: float = schema.get(inclusive, no_bound)
    return bound
