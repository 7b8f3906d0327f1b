"""This checks JSON against an SDK's request types. Pydantic would pass over unknown fields and lazy iterables."""

import functools
from collections.abc import Iterable, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

from tests.support.wires.base import Refusal


class UnknownField(Refusal):
    def __init__(self, path):
        super().__init__("Extra inputs are not permitted", path)


def check(value, expected, path="", extensions=None):
    """Raise a `Refusal` unless the value has the type. `extensions` maps a type's name to the fields it may add."""
    origin, args = get_origin(expected), get_args(expected)
    if origin in (Required, NotRequired, Annotated):
        check(value, args[0], path, extensions)
    elif origin in (Union, UnionType):
        _check_union(value, args, path, extensions)
    elif origin is Literal:
        if value not in args:
            raise Refusal(f"Input should be {' or '.join(map(repr, args))}", path)
    elif is_typeddict(expected):
        _check_fields(value, expected, path, extensions or {})
    elif origin is dict:
        _check_instance(value, dict, path)
        for name, each in value.items():
            check(each, args[1], f"{path}.{name}", extensions)
    elif origin in (list, Iterable, Sequence):
        _check_instance(value, list, path)
        for at, each in enumerate(value):
            check(each, args[0], f"{path}.{at}", extensions)
    elif expected not in (object, Any):
        _check_instance(value, expected, path)


def _check_instance(value, expected, path):
    if type(value) is not expected and (type(value), expected) != (int, float):
        raise Refusal(f"Input should be a valid {expected.__name__}", path)


@functools.cache
def _fields_of(typed_dict):
    return get_type_hints(typed_dict, include_extras=True)


def _check_fields(value, expected, path, extensions):
    _check_instance(value, dict, path)
    fields = _fields_of(expected)
    prefix = f"{path}." if path else ""
    for name in ("type", "role"):
        if name in value and name in fields:
            check(value[name], fields[name], prefix + name)
    for name, field in fields.items():
        if get_origin(field) is Required and name not in value:
            raise Refusal("Field required", prefix + name)
    for name, each in value.items():
        if name in fields:
            check(each, fields[name], prefix + name, extensions)
        elif name not in extensions.get(expected.__name__, ()):
            raise UnknownField(prefix + name)


def _check_union(value, members, path, extensions):
    refusals = []
    for member in members:
        if member is NoneType and value is not None:
            continue
        try:
            return check(value, member, path, extensions)
        except Refusal as refusal:
            refusals.append(refusal)
    raise max(refusals, key=_nearness)


def _nearness(refusal):
    """Rank highest the member that was meant: its tag matched, and it failed deepest."""
    return refusal.path.count(".") - 0.5 * refusal.path.endswith((".type", ".role"))
