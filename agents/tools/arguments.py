"""Checks a call's arguments against a JSON Schema, more strictly than the standard does."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from agents.text import did_you_mean, excerpt, storable
from agents.tools.errors import BadArguments

MAX_DEPTH = 32
Schema = dict[str, Any]

_COMBINERS = ("allOf", "anyOf", "oneOf")
_OPENERS = ("additionalProperties", "unevaluatedProperties")


def _is_integer(_: Any, value: Any) -> bool:
    """The standard counts 1.0 as one."""
    return isinstance(value, int) and not isinstance(value, bool)


def _is_number(_: Any, value: Any) -> bool:
    return _is_integer(_, value) or isinstance(value, float)


class Arguments:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        base = validators.validator_for(schema, default=Draft202012Validator)
        try:
            base.check_schema(dict(schema))
        except SchemaError as error:
            raise ValueError(f"not a valid JSON Schema: {error.message}") from None
        self.schema: Schema = {"type": "object", **_closed(dict(schema), top=True)}
        types = base.TYPE_CHECKER.redefine_many({"integer": _is_integer, "number": _is_number})
        # The empty registry keeps a `$ref` from being fetched over the network.
        self._validator = validators.extend(base, type_checker=types)(self.schema, registry=Registry())  # type: ignore[no-untyped-call]

    def check(self, args: Any) -> None:
        if not isinstance(args, dict):
            raise BadArguments("the arguments must be a JSON object")
        try:
            found = [*_unsound(args, "")] or [
                _describe(error)
                for error in self._validator.iter_errors(args)
                if error.validator != "required" or error.path
            ] + [f'missing argument "{name}"' for name in self.schema.get("required", ()) if name not in args]
        except (Unresolvable, RecursionError, OverflowError):
            raise BadArguments("the arguments cannot be checked against this tool's schema") from None
        if found:
            raise BadArguments(storable("; ".join(found[:5])))


def _closed(schema: Any, *, top: bool = False) -> Any:
    """An object whose fields are listed takes no others, unless its schema says that it does."""
    if not isinstance(schema, dict):
        return schema
    schema = dict(schema)
    for key in ("properties", "$defs", "definitions"):
        if isinstance(schema.get(key), dict) and not (key != "properties" and "allOf" in str(schema)):
            schema[key] = {name: _closed(each) for name, each in schema[key].items()}
    if "items" in schema:
        schema["items"] = _closed(schema["items"])
    if "anyOf" in schema and "properties" not in schema:
        schema["anyOf"] = [_closed(each) for each in schema["anyOf"]]
    if (top or "properties" in schema) and not any(key in schema for key in _OPENERS):
        combined = any(key in schema for key in (*_COMBINERS, "$ref"))
        schema[_OPENERS[combined]] = False
    return schema


def _unsound(value: Any, path: str, depth: int = 0) -> Iterator[str]:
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
                yield from _unsound(each, f"{path}.{name}" if path else name, depth + 1)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _unsound(each, f"{path}[{index}]", depth + 1)


def _describe(error: ValidationError) -> str:
    error = best_match([error]) if error.context else error
    path = error.json_path.removeprefix("$").removeprefix(".")
    if (
        error.validator == "additionalProperties"
        and isinstance(error.schema, dict)
        and isinstance(error.instance, dict)
    ):
        known = error.schema.get("properties", {})
        extra = [f'"{excerpt(name, 40)}"{did_you_mean(name, known)}' for name in error.instance if name not in known]
        return f"unexpected argument {', '.join(extra[:5])}" + (f' in "{path}"' if path else "")
    return f'argument "{path}": {excerpt(error.message, 200)}' if path else excerpt(error.message, 200)
