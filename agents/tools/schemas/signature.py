"""The JSON Schema of a function's parameters."""

import functools
import inspect
import types
import typing
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, Union

from pydantic import TypeAdapter

from agents.base import Caller
from agents.tools.schemas.arguments import Schema

_JSON_TYPES = (str, int, float, bool, list, dict, type(None), Any)


def schema_of(function: Callable[..., Any]) -> Schema:
    hints = typing.get_type_hints(function, include_extras=True)
    properties = {}
    required = []
    filled_by_hub = caller_parameters(function)
    for name, parameter in inspect.signature(function).parameters.items():
        if name in filled_by_hub:
            continue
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


def caller_parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    """Return the names of the parameters of type `Caller`, which the hub fills."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions have no signature
        return ()
    found = [each for each in parameters if _is_caller(_resolved(each.annotation, function))]
    for each in found:
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise TypeError(f'parameter "{each.name}": a tool\'s parameters must each be named')
    return tuple(each.name for each in found)


def _resolved(annotation: Any, function: Any) -> Any:
    """Resolve one annotation by itself, since a tool with a schema of its own may have others that cannot be."""
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)
    module = inspect.getmodule(function)
    names = {"Caller": Caller, **getattr(function, "__globals__", vars(module) if module else {})}
    with suppress(NameError, AttributeError, SyntaxError, TypeError):
        holder = types.SimpleNamespace(__annotations__={"hint": annotation})
        return typing.get_type_hints(holder, names)["hint"]
    return annotation


def _is_caller(hint: Any) -> bool:
    if typing.get_origin(hint) in (Union, types.UnionType):
        return Caller in typing.get_args(hint)
    return hint is Caller


def _is_json(hint: Any) -> bool:
    origin = typing.get_origin(hint)
    parts = typing.get_args(hint)
    if origin is Annotated:
        return _is_json(parts[0])
    if origin in (Union, types.UnionType, list, dict):
        return all(map(_is_json, parts))
    return origin is Literal or hint in _JSON_TYPES
