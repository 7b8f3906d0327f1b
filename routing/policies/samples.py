"""Makes sample calls for a condition, from a tool's schema and from the constants that the condition has."""

import copy
import math
import random
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

from routing.policies.shapes import Shape
from routing.policies.syntax import COMPARISONS, Node

MAX_SAMPLES = 500
# This stands in place of a value when the argument is left out.
_ABSENT = object()


def sample_calls(tree: Node, facts: Shape) -> tuple[list[dict[str, Any]], bool]:
    """Return calls that vary each value that the condition reads, and whether one of them matches if any call can."""
    constants = [node.value for node in tree.walk() if node.kind == "literal"]
    paths = sorted({node.path for node in tree.walk() if node.path})  # A path is set before those within it.
    options = [_options_at(path, facts, constants) for path in paths]
    combinations: list[Sequence[Any]] = []
    has_all = math.prod(map(len, options)) <= MAX_SAMPLES
    if has_all:
        combinations += product(*options)
    else:
        chooser = random.Random(0)
        for _ in range(MAX_SAMPLES):
            combinations.append([chooser.choice(values) for values in options])

    usual = _values(facts, constants)[0]
    calls = []
    for values in combinations:
        call = copy.deepcopy(usual)
        for path, value in zip(paths, values, strict=True):
            _put(call, path, value)
        calls.append(call)
    return calls, has_all and _only_compares_with_constants(tree)


def _options_at(path: Sequence[str], shape: Shape, constants: list[Any]) -> list[Any]:
    is_optional = False
    for name in path:
        if name not in shape.fields:
            return [_ABSENT]
        is_optional = name not in shape.required
        shape = shape.fields[name]
    values = _values(shape, constants)
    return [*values, _ABSENT] if is_optional else values


def _values(shape: Shape, constants: list[Any]) -> list[Any]:
    """Return one or more values of this shape, with the most usual first."""
    if shape.choices:
        return list(shape.choices)
    values: list[Any] = []
    if "map" in shape.types:
        full = {name: _values(each, constants)[0] for name, each in shape.fields.items()}
        least = {name: value for name, value in full.items() if name in shape.required}
        values += [full] if least == full else [full, least]
    if "list" in shape.types:
        values += [_values(shape.item or Shape(), constants), []]
    if "string" in shape.types:
        mentioned = [each for each in constants if isinstance(each, str)]
        any_other = "sample"
        while any_other in mentioned:
            any_other += "_"
        values += dict.fromkeys([any_other, *mentioned])
    if shape.types & {"int", "double"}:
        values += _numbers(shape, constants)
    if "bool" in shape.types:
        values += [True, False]
    if "null_type" in shape.types:
        values.append(None)
    return values or ["sample"]


def _numbers(shape: Shape, constants: list[Any]) -> list[Any]:
    """Return each constant and bound, and a number in each gap between them."""
    mentioned = [each for each in constants if type(each) in (int, float)]
    points = sorted(filter(math.isfinite, {1, shape.low, shape.high, *mentioned}))
    if "double" in shape.types:
        between = [(low + high) / 2 for low, high in pairwise(points)]
        below, above = points[0] - abs(points[0]) - 1, points[-1] * 2
        numbers = [float(each) for each in (*points, *between, below, above)]
    else:
        numbers = [math.floor(point) + step for point in points for step in (0, 1, -1)]
    return [each for each in dict.fromkeys(numbers) if shape.low <= each <= shape.high]


def _only_compares_with_constants(node: Node) -> bool:
    if node.kind != "operator":
        return node.kind == "literal" or bool(node.path)
    if node.name in ("&&", "||", "!"):
        return all(map(_only_compares_with_constants, node.children))
    if node.name == "in":
        member, container = node.children
        is_constant = container.kind == "list" and all(each.kind == "literal" for each in container.children)
        return is_constant and bool(member.path)
    if node.name not in COMPARISONS:
        return False
    constants = [child.value for child in node.children if child.kind == "literal"]
    if node.name not in ("==", "!=") and any(isinstance(each, str) for each in constants):
        return False  # No sample lies in the gap between two strings.
    return bool(constants) and all(child.kind == "literal" or child.path for child in node.children)


def _put(call: Any, path: Sequence[str], value: Any) -> None:
    for name in path[:-1]:
        call = call.get(name)
        if not isinstance(call, dict):
            return
    if value is _ABSENT:
        call.pop(path[-1], None)
    else:
        call[path[-1]] = copy.deepcopy(value)
