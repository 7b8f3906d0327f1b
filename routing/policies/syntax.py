"""Reads a CEL condition into a tree. The library runs a condition, but does not show its tree.

CEL groups its words as Python does, so each word is swapped for one of Python's, and Python's parser does the rest.
Nothing is run as Python, and nothing here explains a syntax error: the library has compiled the source already.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

NodeKind = Literal["literal", "name", "field", "index", "call", "method", "operator", "list", "map"]

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
TOKEN = re.compile(
    r"""\s+|//[^\n]*
    |(?P<string>
        [bB]?[rR](?:\"{3}.*?\"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')
        |[bB]?(?:\"{3}(?:\\.|[^\\])*?\"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'))
    |(?P<constant>0x[0-9a-fA-F]+[uU]?|(?:\d*\.)?\d+(?:[eE][+-]?\d+)?[uU]?|(?:true|false|null)\b)
    |(?P<sign>[=!<>]=|&&|\|\||in\b|\W)
    |(?P<name>\w+)""",
    re.VERBOSE | re.DOTALL,
)
# Each of these binds as tightly in Python as the sign that it stands for does in CEL. Other signs stay as they are.
_PYTHON_SIGNS = {"?": "if", "||": "|", "&&": "&", "in": "<<", "!": "~"} | dict.fromkeys(COMPARISONS, "<<")


@dataclass(frozen=True)
class Node:
    kind: NodeKind
    # The name of the variable, field, function or operator.
    name: str
    # A method's receiver comes first.
    children: tuple["Node", ...]
    source: str

    @property
    def value(self) -> Any:
        """Return a literal's value, and None for anything else."""
        return evaluate(self.source) if self.kind == "literal" else None

    @property
    def path(self) -> tuple[str, ...]:
        """Return `("args", "amount")` for `args.amount`, and nothing for what is not a variable or a field of one."""
        if self.kind == "name":
            return (self.name,)
        if self.kind == "field" and (owner := self.children[0].path):
            return (*owner, self.name)
        return ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


@lru_cache(maxsize=2000)
def evaluate(source: str) -> Any:
    """Return the value of source that has no variables, or the error that it raises."""
    import cel

    try:
        return cel.compile(source).execute({})
    except Exception as error:  # the library raises many kinds
        return error


def parse(source: str) -> Node:
    """Return the condition's tree. Raise `SyntaxError` for the few forms of CEL that Python has nothing like."""
    tokens = [token for token in TOKEN.finditer(source) if token.lastgroup]
    # With one token to a line, a node's lines say which tokens it has.
    python = "(" + "\n".join(_python_words(tokens)) + ")"
    return _node(ast.parse(python, mode="eval").body, tokens)


def _python_words(tokens: list[re.Match[str]]) -> Iterator[str]:
    unclosed: list[str] = []  # A colon belongs to the latest "?" or "{".
    for token in tokens:
        if token[0] in ("?", "{"):
            unclosed.append(token[0])
        elif token[0] == "}":
            del unclosed[-1:]
        if token[0] == ":" and unclosed[-1:] == ["?"]:
            unclosed.pop()
            yield "else"
        elif token.lastgroup == "sign":
            yield _PYTHON_SIGNS.get(token[0], token[0])
        else:
            yield "name" if token.lastgroup == "name" else "None"


def _node(tree: Any, tokens: list[re.Match[str]]) -> Node:
    first, last = tokens[tree.lineno - 1], tokens[tree.end_lineno - 1]
    source = first.string[first.start() : last.end()]

    def node(kind: NodeKind, name: str, *children: ast.expr | None) -> Node:
        return Node(kind, name, tuple(_node(child, tokens) for child in children), source)

    match tree:
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return node("literal", "")
        case ast.Name():
            return node("name", source)
        case ast.Attribute(owner):
            return node("field", last[0], owner)
        case ast.Subscript(owner, key):
            index = node("index", "", owner, key)
            name = index.children[1].value
            return Node("field", name, index.children[:1], source) if isinstance(name, str) else index
        case ast.Call(ast.Attribute(receiver, end_lineno=int(line)), arguments):
            return node("method", tokens[line - 1][0], receiver, *arguments)
        case ast.Call(ast.Name(), arguments):
            return node("call", first[0], *arguments)
        case ast.List(items):
            return node("list", "", *items)
        case ast.Dict(keys, values):
            return node("map", "", *keys, *values)
        case ast.UnaryOp(_, operand):
            return node("operator", first[0], operand)
        case ast.BinOp(left, _, right):
            sign = next(token[0] for token in tokens[left.end_lineno :] if token[0] != ")")
            return node("operator", sign, left, right)
        case ast.IfExp(body=condition, test=if_true, orelse=if_false):  # `a ? b : c` was written `a if b else c`
            return node("operator", "?:", condition, if_true, if_false)
    raise SyntaxError(source)
