"""Finds which types an operator or a function takes by trying it, since the library has only some of CEL's."""

import re
from collections.abc import Sequence
from itertools import islice, product

from agents.support.text import excerpt
from routing.policies import shapes
from routing.policies.shapes import Shape
from routing.policies.syntax import Node, evaluate

MAX_TRIES = 200

_EXAMPLES = {
    "string": '"1"',
    "int": "1",
    "double": "1.5",
    "bool": "true",
    "list": "[1]",
    "map": '{"1": 1}',
    "null_type": "null",
    "uint": "1u",
    "bytes": 'b"1"',
    "type": "int",
    "google.protobuf.Timestamp": 'timestamp("2020-01-01T00:00:00Z")',
    "google.protobuf.Duration": 'duration("1s")',
}
_WORDS = {
    "string": "text",
    "int": "a whole number",
    "uint": "an unsigned number",
    "double": "a decimal number",
    "bool": "true or false",
    "list": "a list",
    "map": "a set of fields",
    "null_type": "null",
    "type": "a type",
}
_FUNCTIONS = ("size", "int", "uint", "double", "string", "bytes", "type", "dyn", "has", "timestamp", "duration")
_METHODS = ("size", "contains", "startsWith", "endsWith", "matches", "all", "exists", "exists_one", "map", "filter")
_FAILED_CONVERSION = re.compile(r"Function '(int|uint|double|timestamp|duration)' error")


class CannotRun(Exception):
    pass


def depends_on_value(error: Exception) -> bool:
    """Return whether another value of the same type might have done."""
    return isinstance(error, IndexError | ArithmeticError) or bool(_FAILED_CONVERSION.match(str(error)))


def in_words(shape: Shape) -> str:
    return " or ".join(_WORDS.get(name, name) for name in sorted(shape.types)) or "of any type"


def result_of(node: Node, operands: Sequence[Shape]) -> Shape:
    """Return the shape of the node's result, or raise `CannotRun` if no value of the operands would do."""
    options = [_examples(child, shape) for child, shape in zip(node.children, operands, strict=True)]
    is_constant = all(child.kind == "literal" for child in node.children)
    divides_by_zero = node.name in ("/", "%") and node.children[1].source == "0"
    types, errors = set(), []
    for values in islice(product(*options), MAX_TRIES):
        result = evaluate(f"type({_written(node, values)})")
        if not isinstance(result, Exception):
            types.add(result)
        elif depends_on_value(result) and not is_constant and not divides_by_zero:
            return shapes.ANYTHING
        else:
            errors.append(result)
    if not types:
        raise CannotRun(f"{excerpt(node.source)} always fails: {_why(node, operands, errors[0])}")
    return shapes.of_type(*types) if types <= _EXAMPLES.keys() else shapes.ANYTHING


def _examples(node: Node, shape: Shape) -> list[str]:
    if node.kind == "literal":
        return [f"({node.source})"]
    return [f"({example})" for name, example in _EXAMPLES.items() if shape.may_be(name)]


def _written(node: Node, values: Sequence[str]) -> str:
    if node.kind == "call":
        return f"{node.name}({', '.join(values)})"
    if node.kind == "method":
        return f"{values[0]}.{node.name}({', '.join(values[1:])})"
    if len(values) == 1:
        return f"{node.name}{values[0]}"
    return f" {node.name} ".join(values)


def _why(node: Node, operands: Sequence[Shape], error: Exception) -> str:
    if str(error).startswith("Function '") or depends_on_value(error):
        return excerpt(str(error).partition(". Check function")[0], 160)
    pairs = zip(node.children, operands, strict=True)
    described = " and ".join(f"{excerpt(child.source, 40)} is {in_words(shape)}" for child, shape in pairs)
    if node.kind == "operator":
        if node.name in "+-*/" and all(shape.types <= shapes.NUMBERS for shape in operands):
            return f"{described}; arithmetic does not mix them, so write 2.0 for 2, or use double()"
        if node.name == "in" and operands[1].types == {"string"}:
            return f"{described}; to look within text, use contains()"
        return described
    known = _METHODS if node.kind == "method" else _FUNCTIONS
    if node.name in known:
        hint = "; to look in a list, use `in`" if node.name == "contains" and "list" in operands[0].types else ""
        return f"{node.name} does not take these: {described or 'nothing'}{hint}"
    if node.name in _METHODS:
        return f"write it as value.{node.name}(...)"
    same = [name for name in known if name.lower().replace("_", "") == node.name.lower().replace("_", "")]
    hint = f' (did you mean "{same[0]}"?)' if same else f"; there are {', '.join(known)}"
    return f'there is no function "{node.name}" for this{hint}'
