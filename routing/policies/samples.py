"""Sample calls for a condition, made from a tool's schema and from the values that the condition mentions."""

import copy
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import Any

from routing.policies.checker import constant
from routing.policies.shapes import Shape
from routing.policies.syntax import COMPARISONS, Node

MAX_SAMPLES = 500
# In place of a value: the argument is left out.
ABSENT = object()

Path = tuple[str, ...]


class Samples:
    """Each value that the condition reads is varied, around the constants that the condition has."""

    def __init__(self, tree: Node, variables: Mapping[str, Shape]) -> None:
        nodes = list(_walk(tree))
        self._variables = variables
        self._constants = [constant(node) for node in nodes if node.kind == "literal"]
        paths = {path for path in map(path_of, nodes) if path and path[0] in variables}
        # A path is set before those within it.
        self._options = {path: self._options_at(path) for path in sorted(paths)}
        self._is_all = math.prod(map(len, self._options.values())) <= MAX_SAMPLES
        # Whether no call could make the condition true unless one of these does.
        self.is_exhaustive = self._is_all and _is_plain(tree)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        usual = {name: self._values(shape)[0] for name, shape in self._variables.items()}
        for values in self._combinations():
            facts = copy.deepcopy(usual)
            for path, value in zip(self._options, values, strict=True):
                _put(facts, path, value)
            yield facts

    def _combinations(self) -> Iterator[Sequence[Any]]:
        options = list(self._options.values())
        if self._is_all:
            yield from product(*options)
            return
        chooser = random.Random(0)
        for _ in range(MAX_SAMPLES):
            yield [chooser.choice(values) for values in options]

    def _options_at(self, path: Path) -> list[Any]:
        shape, is_optional = self._variables[path[0]], False
        for name in path[1:]:
            if name not in shape.fields:
                return [ABSENT]
            shape, is_optional = shape.fields[name], name not in shape.required
        values = self._values(shape)
        return [*values, ABSENT] if is_optional else values

    def _values(self, shape: Shape) -> list[Any]:
        """Never empty. The first is the most usual."""
        if shape.choices:
            return list(shape.choices)
        values: list[Any] = []
        if "map" in shape.types:
            full = {name: self._values(each)[0] for name, each in shape.fields.items()}
            least = {name: value for name, value in full.items() if name in shape.required}
            values += [full] if least == full else [full, least]
        if "list" in shape.types:
            values += [self._values(shape.item or Shape()), []]
        if "string" in shape.types:
            mentioned = [each for each in self._constants if isinstance(each, str)]
            any_other = "sample"
            while any_other in mentioned:
                any_other += "_"
            values += dict.fromkeys([any_other, *mentioned])
        if shape.types & {"int", "double"}:
            values += self._numbers(shape)
        if "bool" in shape.types:
            values += [True, False]
        if "null_type" in shape.types:
            values.append(None)
        return values or ["sample"]

    def _numbers(self, shape: Shape) -> list[Any]:
        """Each constant and bound, and a number in each gap between them."""
        mentioned = [each for each in self._constants if type(each) in (int, float)]
        marks = sorted({each for each in (1, shape.low, shape.high, *mentioned) if math.isfinite(each)})
        if "double" in shape.types:
            between = [(low + high) / 2 for low, high in pairwise(marks)]
            numbers = [float(each) for each in (*marks, *between, marks[0] - abs(marks[0]) - 1, marks[-1] * 2)]
        else:
            numbers = [math.floor(mark) + step for mark in marks for step in (0, 1, -1)]
        return [each for each in dict.fromkeys(numbers) if shape.low <= each <= shape.high]


def path_of(node: Node) -> Path:
    """Such as `("args", "amount")`. Empty for anything but a variable and its fields."""
    if node.kind == "name":
        return (node.name,)
    if node.kind not in ("field", "index"):
        return ()
    name = node.name if node.kind == "field" else constant(node.children[1])
    owner = path_of(node.children[0])
    return (*owner, name) if owner and isinstance(name, str) else ()


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from _walk(child)


def _is_plain(node: Node) -> bool:
    """Whether it only compares values with constants."""
    if node.kind != "operator":
        return node.kind == "literal" or bool(path_of(node))
    if node.name in ("&&", "||", "!"):
        return all(map(_is_plain, node.children))
    if node.name == "in":
        member, container = node.children
        is_constant = container.kind == "list" and all(each.kind == "literal" for each in container.children)
        return is_constant and bool(path_of(member))
    if node.name not in COMPARISONS:
        return False
    constants = [constant(child) for child in node.children if child.kind == "literal"]
    if node.name not in ("==", "!=") and any(isinstance(each, str) for each in constants):
        return False
    return bool(constants) and all(child.kind == "literal" or path_of(child) for child in node.children)


def _put(facts: Any, path: Path, value: Any) -> None:
    for name in path[:-1]:
        facts = facts.get(name)
        if not isinstance(facts, dict):
            return
    if value is ABSENT:
        facts.pop(path[-1], None)
    else:
        facts[path[-1]] = copy.deepcopy(value)
