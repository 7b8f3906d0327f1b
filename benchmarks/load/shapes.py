"""Odd shapes of each thing that a caller can send. Each is made at a size from 1 to 10, where 10 is near its limit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

SOCKET = "/ws/chat/"
_COMPLETIONS = "/v1/chat/completions"


@dataclass(frozen=True)
class Shape:
    path: str
    body: Callable[[int], Any]
    # Whether it is sent with the key that is over its limit.
    is_over_limit: bool = False


def _filled(unit: str, size: int, before: str = "") -> str:
    return before + unit * ((size * 10_000 - len(before)) // len(unit))


def _clauses_before_a_log(size: int) -> str:
    return _filled("x ", size, "book a flight now and " * (4 * size) + "```")


def _message(text: Callable[[int], str]) -> Shape:
    return Shape("/api/chat", lambda size: {"message": text(size)})


def _completion(**fields: Callable[[int], Any]) -> Shape:
    plain = {"model": "auto", "messages": [_said("Hello there")]}
    return Shape(_COMPLETIONS, lambda size: plain | {name: make(size) for name, make in fields.items()})


def _said(content: Any, role: str = "user") -> dict[str, Any]:
    return {"role": role, "content": content}


def _history(count: int, text: str) -> list[dict[str, Any]]:
    return [_said(f"{number} {text}", ("user", "assistant")[number % 2]) for number in range(count)] + [_said("And?")]


def _dense_clauses(size: int) -> str:
    """Each mark is a token of its own, so this has the most tokens for its length."""
    requests = ["pay my bill", "book a flight", "set an alarm", "change my oil"]
    return " and ".join(f"{request} {'1-' * 2 * size}" * 2 for request in requests for _ in range(2))


def _costly_turns(size: int) -> list[dict[str, Any]]:
    """Each has three readings to encode: its first words, its last, and all of it."""
    return _history(20, f"note: {'1-' * 18 * size}\n{'a-' * 15 * size}\nand {'2-' * 14 * size}?")


def _costliest_together(size: int) -> list[dict[str, Any]]:
    many, last_turns = _history(4200 * size, "hi")[:-1], _costly_turns(size)[:-1]
    return [*many, *last_turns, _said(_filled("\ufdfa", size, f"{_dense_clauses(1)}```"))]


def _tool(name: str, args: Callable[[int], Any]) -> Shape:
    return Shape(f"/api/tools/{name}", lambda size: {"args": args(size)})


def _markdown(text: Callable[[int], str]) -> Shape:
    return Shape(SOCKET, lambda size: {"type": "send", "agent": "echo", "message": text(size)})


SHAPES = {
    "prose": _message(lambda size: _filled("I lost my card on the train. ", size)),
    "commas before a log": _message(lambda size: _filled("x ", size, "ab, " * (23 * size) + "```")),
    "clauses before a log": _message(_clauses_before_a_log),
    "full stops before a log": _message(lambda size: _filled("x ", size, "\u3002" * (98 * size) + "```")),
    "spaces before a log": _message(lambda size: _filled("x ", size, "a" + " " * (98 * size) + "```")),
    "clauses": _message(lambda size: "pay my bill, book a flight and " * (3 * size)),
    "dense clauses": _message(_dense_clauses),
    "open quotes": _message(lambda size: _filled(" 'a", size)),
    "tiny quotes": _message(lambda size: _filled('""', size)),
    "one word": _message(lambda size: _filled("a", size)),
    "line breaks": _message(lambda size: _filled("\n", size, "a")),
    "distinct characters": _message(lambda size: "".join(chr(0x4E00 + at % 20_000) for at in range(size * 10_000))),
    "ligatures": _message(lambda size: _filled("\ufdfa", size)),
    "combining marks": _message(lambda size: _filled("\u0301\u0316", size, "a")),
    "near keywords": _message(lambda size: _filled("code1x ", size)),
    "backtracking id": Shape("/api/chat", lambda size: {"message": "Hello", "agent": "a" * (19 * size) + "!"}),
    "unknown fields": Shape("/api/chat", lambda size: {f"k{number}": 0 for number in range(2990 * size)}),
    "too many fields": Shape("/api/chat", lambda size: {f"k{number}": 0 for number in range(15_000 * size)}),
    "repeated fields": _completion(metadata=lambda size: {"x": [{"a": "", "b": ""}] * (8000 * size)}),
    "zeros for messages": _completion(messages=lambda size: [0] * (100_000 * size)),
    "fewer zeros": _completion(messages=lambda size: [0] * (24_000 * size)),
    "zeros, over the limit": Shape(_COMPLETIONS, lambda size: {"messages": [0] * (100_000 * size)}, is_over_limit=True),
    "zeros for stop": _completion(stop=lambda size: [0] * (24_000 * size)),
    "many stops": _completion(stop=lambda size: ["a"] * (24_000 * size)),
    "nested format": _completion(response_format=lambda size: {"type": "text", "x": [[]] * (12_000 * size)}),
    "many messages": _completion(messages=lambda size: _history(5000 * size, "hi")),
    "many messages, then a log": _completion(
        messages=lambda size: [*_history(4700 * size, "hi"), _said(_clauses_before_a_log(size))]
    ),
    "long messages": _completion(messages=lambda size: _history(10, " 'a" * (6500 * size))),
    "words in a history": _completion(messages=lambda size: _history(10, "ab " * (6500 * size))),
    "spaces in a history": _completion(messages=lambda size: _history(10, "a  " * (6500 * size))),
    "clauses in a history": _completion(messages=lambda size: _history(8, "pay my bill, lock it and " * (4 * size))),
    "pastes in a history": _completion(messages=_costly_turns),
    "the costliest together": _completion(messages=_costliest_together),
    "many parts": _completion(messages=lambda size: [_said([{"type": "text", "text": "a"}] * (1000 * size))]),
    "long instructions": _completion(messages=lambda size: [_said("a " * (99_000 * size), "system"), _said("Hi")]),
    "many numbers": _tool("total", lambda size: {"numbers": [0] * (3300 * size)}),
    "wrong numbers": _tool("total", lambda size: {"numbers": [""] * (2400 * size)}),
    "too many numbers": _tool("total", lambda size: {"numbers": [0] * (24_000 * size)}),
    "unknown arguments": _tool("total", lambda size: {f"k{number}": 0 for number in range(800 * size)}),
    "distinct objects": _tool("distinct", lambda size: {"things": [{"a": number} for number in range(700 * size)]}),
    "backtracking argument": _tool("coded", lambda size: {"code": "a" * (9000 * size) + "!"}),
    "many rows": _tool("rows", lambda size: {"count": 20_000 * size}),
    "ragged table": _markdown(lambda size: "|a" * (26 * size) + "\n" + "|-" * (26 * size) + "\n" + "|a\n" * 255),
    "reference links": _markdown(lambda size: f"[a]: http://a/{'a' * (3000 * size)}\n\n" + "[a] " * (800 * size)),
    "open brackets": _markdown(lambda size: _filled("[*_", size)),
    "lazy quotes": _markdown(lambda size: _filled("a\n", size, "> " * 50)),
    "list items": _markdown(lambda size: _filled("- a\n", size)),
}
