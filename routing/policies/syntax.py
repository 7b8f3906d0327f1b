"""Reads a CEL condition into a tree. The library runs a condition, but does not show its tree.

Only source that the library has compiled comes here, so nothing in this module explains a syntax error.
"""

import re
from dataclasses import dataclass
from typing import Literal

NodeKind = Literal["literal", "name", "field", "index", "call", "method", "operator", "list", "map"]

_TOKEN = re.compile(
    r"""\s+|//[^\n]*
    |(?P<literal>
        [bB]?[rR](?:\"{3}.*?\"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')
        |[bB]?(?:\"{3}(?:\\.|[^\\])*?\"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
        |0x[0-9a-fA-F]+[uU]?|(?:\d*\.)?\d+(?:[eE][+-]?\d+)?[uU]?|(?:true|false|null)\b)
    |(?P<name>\w+)
    |(?P<sign>[=!<>]=|&&|\|\||.)""",
    re.VERBOSE | re.DOTALL,
)
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# The loosest first.
_BINARY = (("||",), ("&&",), (*COMPARISONS, "in"), ("+", "-"), ("*", "/", "%"))


class Unreadable(Exception):
    pass


@dataclass(frozen=True)
class Node:
    kind: NodeKind
    # Of the variable, field, function or operator.
    name: str
    # A method's receiver comes first.
    children: tuple["Node", ...]
    source: str


def parse(source: str) -> Node:
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, source: str) -> None:
        self._source = source
        self._tokens = [found for found in _TOKEN.finditer(source) if found.lastgroup]
        self._at = 0

    def expression(self) -> Node:
        start = self._at
        condition = self._binary(0)
        if not self._accept("?"):
            return condition
        if_true = self._binary(0)
        self.expect(":")
        return self._node("operator", "?:", start, condition, if_true, self.expression())

    def expect(self, text: str) -> None:
        if not self._accept(text):
            raise Unreadable

    def _binary(self, level: int) -> Node:
        if level == len(_BINARY):
            return self._unary()
        start = self._at
        left = self._binary(level + 1)
        while self._peek() in _BINARY[level]:
            operator = self._take()[0]
            left = self._node("operator", operator, start, left, self._binary(level + 1))
        return left

    def _unary(self) -> Node:
        start = self._at
        if self._peek() not in ("!", "-"):
            return self._member()
        operator = self._take()[0]
        operand = self._unary()
        if operator == "-" and operand.kind == "literal" and operand.source[-1].isdigit():
            return self._node("literal", "", start)
        return self._node("operator", operator, start, operand)

    def _member(self) -> Node:
        start = self._at
        node = self._primary()
        while self._peek() in (".", "["):
            if self._accept("["):
                node = self._node("index", "", start, node, *self._until("]"))
                continue
            self.expect(".")
            name = self._take()[0]
            if self._accept("("):
                node = self._node("method", name, start, node, *self._until(")"))
            else:
                node = self._node("field", name, start, node)
        return node

    def _primary(self) -> Node:
        start = self._at
        token = self._take()
        if token.lastgroup == "literal":
            return self._node("literal", "", start)
        if token.lastgroup == "name":
            if self._accept("("):
                return self._node("call", token[0], start, *self._until(")"))
            return self._node("name", token[0], start)
        if token[0] == "[":
            return self._node("list", "", start, *self._until("]"))
        if token[0] == "{":
            return self._node("map", "", start, *self._until("}"))
        if token[0] != "(":
            raise Unreadable
        inner = self.expression()
        self.expect(")")
        return inner

    def _until(self, closing: str) -> list[Node]:
        """A map's keys and values come in turns."""
        nodes = []
        while not self._accept(closing):
            nodes.append(self.expression())
            if self._peek() in (",", ":"):
                self._take()
        return nodes

    def _peek(self) -> str:
        return self._tokens[self._at][0] if self._at < len(self._tokens) else ""

    def _take(self) -> re.Match[str]:
        if self._at >= len(self._tokens):
            raise Unreadable
        self._at += 1
        return self._tokens[self._at - 1]

    def _accept(self, text: str) -> bool:
        if self._peek() != text:
            return False
        self._at += 1
        return True

    def _node(self, kind: NodeKind, name: str, start: int, *children: Node) -> Node:
        source = self._source[self._tokens[start].start() : self._tokens[self._at - 1].end()]
        return Node(kind, name, children, source)
