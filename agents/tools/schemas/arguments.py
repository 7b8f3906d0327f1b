"""Checks a call's arguments against a JSON Schema, more strictly than the standard does."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from agents.support.text import did_you_mean, excerpt, storable
from agents.tool_errors import BadArguments
from agents.tools.schemas.bounded_checks import bounded_keywords, start_clock
from agents.tools.schemas.patterns import pattern_matcher
from agents.tools.schemas.references import nested_objects

MAX_DEPTH = 32
# An error names at most this many faults.
MAX_FAULTS = 5
Schema = dict[str, Any]

# Keywords that may bring in fields beside those in `properties`.
_COMBINERS = ("allOf", "anyOf", "oneOf", "$ref", "if", "dependentSchemas")
_OPENERS = ("additionalProperties", "unevaluatedProperties")

_SCHEMA_FORMATS = FormatChecker(())


def _is_integer(_: Any, value: Any) -> bool:
    """Stricter than the standard, which counts 1.0 as an integer."""
    return isinstance(value, int) and not isinstance(value, bool)


def _is_number(_: Any, value: Any) -> bool:
    return _is_integer(_, value) or isinstance(value, float)


@_SCHEMA_FORMATS.checks("regex")
def _is_runnable(pattern: Any) -> bool:
    return not isinstance(pattern, str) or pattern_matcher(pattern) is not None


class ArgumentValidator:
    def __init__(self, schema: Mapping[str, Any], reserved: tuple[str, ...] = ()) -> None:
        """`reserved` names the parameters that the hub fills, which no call may give even if the schema is open."""
        self.reserved = reserved
        base = validators.validator_for(schema, default=Draft202012Validator)
        try:
            base.check_schema(dict(schema), format_checker=_SCHEMA_FORMATS)  # type: ignore[call-arg]
        except SchemaError as error:
            raise ValueError(f"not a valid JSON Schema: {error.message}") from None
        self.schema: Schema = {"type": "object", **_closed(dict(schema), top=True)}
        types = base.TYPE_CHECKER.redefine_many({"integer": _is_integer, "number": _is_number})
        strict = validators.extend(base, bounded_keywords(base.VALIDATORS), type_checker=types)  # type: ignore[no-untyped-call]
        self.has_patterns = any(
            isinstance(each.get("pattern"), str) or "patternProperties" in each for each in nested_objects(self.schema)
        )
        # The empty registry keeps a `$ref` from being fetched over the network.
        self._validator = strict(self.schema, registry=Registry())

    def check(self, args: Any) -> None:
        if not isinstance(args, dict):
            raise BadArguments("the arguments must be a JSON object")
        for name in self.reserved:
            if name in args:
                raise BadArguments(f'"{name}" is not an argument of this tool')
        try:
            found = list(islice(_unstorable_values(args, ""), MAX_FAULTS))
            if not found:
                found = self._violations(args)
        except (Unresolvable, RecursionError, OverflowError, re.error):
            raise BadArguments("the arguments cannot be checked against this tool's schema") from None
        except TimeoutError:
            raise BadArguments("an argument takes too long to check against its pattern") from None
        if found:
            raise BadArguments(storable("; ".join(found[:MAX_FAULTS])))

    def _violations(self, args: dict[str, Any]) -> list[str]:
        found = []
        start_clock()
        for error in self._validator.iter_errors(args):
            is_missing_argument = error.validator == "required" and error.schema is self.schema and not error.path
            if not is_missing_argument:
                found.append(_describe(error))
            if len(found) == MAX_FAULTS:
                break
        for name in self.schema.get("required", ()):
            if name not in args:
                found.append(f'missing argument "{name}"')
        return found


def _closed(schema: Any, *, top: bool = False) -> Any:
    """An object whose fields are listed takes no others, unless its schema says that it does.

    One that lists none takes any keys, except at the top, where that means a tool without arguments.
    """
    if not isinstance(schema, dict):
        return schema
    schema = dict(schema)
    for key in ("properties", "$defs", "definitions"):
        if isinstance(schema.get(key), dict) and (key == "properties" or not _extends_definitions(schema)):
            schema[key] = {name: _closed(each) for name, each in schema[key].items()}
    if "items" in schema:
        schema["items"] = _closed(schema["items"])
    if "prefixItems" in schema:
        schema["prefixItems"] = [_closed(each) for each in schema["prefixItems"]]
    if "anyOf" in schema and not schema.get("properties"):
        schema["anyOf"] = [_closed(each) for each in schema["anyOf"]]
    lists_fields = top or schema.get("properties")
    if not lists_fields or any(key in schema for key in _OPENERS):
        return schema

    for name in schema.get("required", ()):  # a required field counts as listed
        if name not in schema.get("properties", {}):
            schema["properties"] = schema.get("properties", {}) | {name: {}}
    if any(key in schema for key in _COMBINERS):
        schema["unevaluatedProperties"] = False
    else:
        schema["additionalProperties"] = False
    return schema


def _extends_definitions(schema: Schema) -> bool:
    """Whether some object adds fields to a definition. Closing that definition would refuse them."""
    for each in nested_objects(schema):
        if "allOf" in each:
            return True
        parts = [each]
        for key in ("anyOf", "oneOf"):
            if isinstance(each.get(key), list):
                parts += each[key]
        if each.get("properties") and any(isinstance(part, dict) and "$ref" in part for part in parts):
            return True
    return False


def _unstorable_values(value: Any, path: str, depth: int = 0) -> Iterator[str]:
    """What JSON Schema lets through, although JSON or the database cannot hold it."""
    if depth > MAX_DEPTH:
        yield f'argument "{excerpt(path, 40)}" is nested too deeply'
    elif isinstance(value, float) and not math.isfinite(value):
        yield f'argument "{path}" must be a finite number'
    elif isinstance(value, str) and storable(value) != value:
        yield f'argument "{path}" contains a NUL or a lone surrogate'
    elif isinstance(value, dict):
        for name, each in value.items():
            if not isinstance(name, str) or storable(name) != name:
                yield f"the argument name {name!r} is not valid text"
            else:
                child_path = f"{path}.{name}" if path else name
                yield from _unstorable_values(each, child_path, depth + 1)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            if type(each) is not int or depth == MAX_DEPTH:  # a long list is most often of whole numbers
                yield from _unstorable_values(each, f"{path}[{index}]", depth + 1)


def _describe(error: ValidationError) -> str:
    if error.context:
        error = best_match([error])
    path = error.json_path.removeprefix("$").removeprefix(".")
    if (
        error.validator == "additionalProperties"
        and isinstance(error.schema, dict)
        and "patternProperties" not in error.schema
        and isinstance(error.instance, dict)
    ):
        known = error.schema.get("properties", {})
        extra = [name for name in error.instance if name not in known][:MAX_FAULTS]
        named = [f'"{excerpt(name, 40)}"{did_you_mean(name, known)}' for name in extra]
        message = f"unexpected argument {', '.join(named)}"
        if path:
            message += f' in "{path}"'
        return message
    message = excerpt(error.message, 200)
    if path:
        return f'argument "{path}": {message}'
    return message
