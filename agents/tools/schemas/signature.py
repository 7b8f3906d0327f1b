"""The JSON Schema of a function's parameters."""

import inspect
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal, Union

from pydantic import TypeAdapter

from agents.tools.schemas.arguments import Schema

_JSON_TYPES = (str, int, float, bool, list, dict, type(None), Any)


def schema_of(function: Callable[..., Any]) -> Schema:
    hints = typing.get_type_hints(function, include_extras=True)
    properties = {}
    required = []
    for name, parameter in inspect.signature(function).parameters.items():
        where = f'parameter "{name}" of {function.__name__}'
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{where}: a tool's parameters must each be named")
        hint = hints.get(name, Any)
        if not _is_json(hint):
            raise TypeError(
                f"{where}: arguments are never converted, so use str, int, float, bool, list, dict or Literal"
            )
        properties[name] = TypeAdapter(hint).json_schema()
        if parameter.default is parameter.empty:
            required.append(name)
        elif isinstance(parameter.default, str | int | float | list | dict | None):
            properties[name]["default"] = parameter.default
    return {"type": "object", "properties": properties, "required": required}


def _is_json(hint: Any) -> bool:
    origin = typing.get_origin(hint)
    parts = typing.get_args(hint)
    if origin is Annotated:
        return _is_json(parts[0])
    if origin in (Union, types.UnionType, list, dict):
        return all(map(_is_json, parts))
    return origin is Literal or hint in _JSON_TYPES
