"""Walks a condition, and checks the names, types and functions of each part, whichever branch that is on."""

import json
from collections.abc import Mapping
from dataclasses import replace

from agents.support.text import did_you_mean, excerpt
from routing.policies import operations, shapes
from routing.policies.findings import Finding, PolicyNames, Severity, check_value
from routing.policies.operations import in_words
from routing.policies.shapes import ANYTHING, NUMBERS, Shape
from routing.policies.syntax import Node, evaluate

Scope = Mapping[str, Shape]

TYPE_NAMES = ("int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type")
MACROS = ("all", "exists", "exists_one", "existsOne", "map", "filter")
_BOOL = shapes.of_type("bool")
_TEXT_TESTS = ("startsWith", "endsWith", "contains", "matches")


class Checker:
    def __init__(self, names: PolicyNames, *, is_for_every_tool: bool = False) -> None:
        self.findings: list[Finding] = []
        # Whether it reads a value that the schema does not describe, and of which no sample can be made.
        self.reads_unknown = False
        self._names = names
        self._is_for_every_tool = is_for_every_tool

    def check_condition(self, node: Node, scope: Scope) -> None:
        shape = self._shape(node, scope)
        if not shape.may_be("bool"):
            self._broken(f"{excerpt(node.source)} is {in_words(shape)}, not true or false; compare it with something")

    def _broken(self, message: str) -> Shape:
        self.findings.append(Finding(Severity.BROKEN, message))
        return ANYTHING

    def _shape(self, node: Node, scope: Scope) -> Shape:
        match node.kind:
            case "literal":
                return shapes.of_value(node.value)
            case "name":
                return self._variable(node, scope)
            case "field":
                return self._field(node.children[0], self._shape(node.children[0], scope), node.name)
            case "index":
                return self._index(node, scope)
            case "list":
                return shapes.of_type("list", item=shapes.either(self._operands(node, scope)))
            case "map":
                self._operands(node, scope)
                return shapes.of_type("map")
            case "operator":
                return self._operator(node, scope)
            case "method" if node.name in MACROS and len(node.children) > 2:
                return self._macro(node, scope)
            case "call" if node.name == "has":
                self._operands(node, scope)
                return _BOOL
        return self._function(node, self._operands(node, scope))

    def _operands(self, node: Node, scope: Scope) -> list[Shape]:
        return [self._shape(child, scope) for child in node.children]

    def _variable(self, node: Node, scope: Scope) -> Shape:
        if node.name in scope:
            return self._read(scope[node.name])
        if node.name in TYPE_NAMES:
            return shapes.of_type("type")
        return self._broken(f'"{node.name}" is not defined here')

    def _read(self, shape: Shape | None) -> Shape:
        if not (shape and shape.types):
            self.reads_unknown = True
        return shape or ANYTHING

    def _field(self, owner: Node, shape: Shape, name: str) -> Shape:
        if not shape.types:
            return ANYTHING
        if not shape.may_be("map"):
            hint = "; for its length, use size()" if name in ("length", "size", "len", "count") else ""
            return self._broken(f'{excerpt(owner.source)} is {in_words(shape)}, and has no field "{name}"{hint}')
        if name in shape.fields or not shape.closed:
            return self._read(shape.fields.get(name))
        # A rule for every tool may name an argument that only a later tool has.
        may_yet_come = self._is_for_every_tool and owner.source.startswith("args")
        message = f'{excerpt(owner.source)} has no field "{name}"{did_you_mean(name, shape.fields)}'
        self.findings.append(Finding(Severity.DOUBTFUL if may_yet_come else Severity.BROKEN, message))
        return ANYTHING

    def _index(self, node: Node, scope: Scope) -> Shape:
        owner, key = self._operands(node, scope)
        if owner.may_be("map"):
            return self._read(ANYTHING)
        if owner.may_be("list") and (not key.types or key.types & NUMBERS):
            return self._read(owner.item)
        return self._broken(f"{excerpt(node.source)} always fails: {in_words(owner)} has no such item")

    def _macro(self, node: Node, scope: Scope) -> Shape:
        receiver, variable, *bodies = node.children
        shape = self._shape(receiver, scope)
        if not (shape.may_be("list") or shape.may_be("map")):
            return self._broken(f"{node.name} needs a list, and {excerpt(receiver.source)} is {in_words(shape)}")
        item = ANYTHING if shape.may_be("map") else shape.item or ANYTHING
        inner = {**scope, variable.name: item}
        if node.name == "map":
            item = self._shape(bodies.pop(), inner)
        for body in bodies:
            self.check_condition(body, inner)
        if node.name in ("map", "filter"):
            return shapes.of_type("list", item=item)
        return _BOOL

    def _operator(self, node: Node, scope: Scope) -> Shape:
        if node.name in ("&&", "||", "!"):
            for child in node.children:
                self.check_condition(child, scope)
            return _BOOL
        if node.name == "?:":
            self.check_condition(node.children[0], scope)
            return shapes.either([self._shape(child, scope) for child in node.children[1:]])
        operands = self._operands(node, scope)
        if node.name in ("==", "!="):
            self._equality(node, node.children[0], operands[0], node.children[1], operands[1])
            return _BOOL
        if node.name == "in":
            self._membership(node, operands[0], operands[1], scope)
        return self._function(node, operands)

    def _function(self, node: Node, operands: list[Shape]) -> Shape:
        try:
            result = operations.result_of(node, operands)
        except operations.CannotRun as error:
            return self._broken(str(error))
        if node.kind == "method" and node.name in _TEXT_TESTS and node.children[-1].kind == "literal":
            self._text_test(node, operands[0])
        return result

    def _text_test(self, node: Node, receiver: Shape) -> None:
        if receiver.choices is None:
            return
        test = f".{node.name}({node.children[-1].source})"
        texts = [json.dumps(choice, ensure_ascii=False) for choice in receiver.choices]
        if not any(evaluate(text + test) is True for text in texts):
            self._broken(f"{excerpt(node.source)} is true for none of {excerpt(', '.join(texts), 200)}")

    def _membership(self, node: Node, member: Shape, container: Shape, scope: Scope) -> None:
        left, right = node.children
        if right.kind == "list":
            for child in right.children:
                self._equality(node, left, member, child, self._shape(child, scope))
        elif container.types - {"null_type"} == {"list"}:
            item = replace(right, source=f"each item of {right.source}")
            self._equality(node, left, member, item, container.item or ANYTHING)
        elif container.closed and container.may_be("map") and isinstance(left.value, str):
            self._field(right, container, left.value)

    def _equality(self, whole: Node, left: Node, one: Shape, right: Node, other: Shape) -> None:
        """Find two sides that are never equal. CEL itself takes them to be unequal, and reports no error."""
        if not (one.types and other.types) or {"null_type"} in (one.types, other.types):
            return
        if not (one.types & other.types or (one.types & NUMBERS and other.types & NUMBERS)):
            described = (
                f"{excerpt(left.source, 40)} is {in_words(one)} and {excerpt(right.source, 40)} is {in_words(other)}"
            )
            hint = "; did you mean caller.name?" if "caller" in (left.source, right.source) else ""
            self._broken(f"in {excerpt(whole.source)}, {described}, so they are never equal{hint}")
            return
        self._compare_with_constant(whole, left, one, right)
        self._compare_with_constant(whole, right, other, left)

    def _compare_with_constant(self, whole: Node, subject: Node, shape: Shape, constant: Node) -> None:
        if constant.kind == "literal" and subject.kind != "literal":
            if finding := check_value(subject.source, shape, constant.value, self._names):
                self.findings.append(finding)
        elif constant.kind == "list" and shape.item:
            item = replace(subject, source=f"each item of {subject.source}")
            for child in constant.children:
                if child.kind == "literal":
                    self._equality(whole, item, shape.item, child, shapes.of_value(child.value))
