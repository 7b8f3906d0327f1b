"""Reads a sum, in words or symbols, and works it out one `calc` at a time."""

import ast
import re

from agents import Turn
from agents.starter.numerals import in_digits

_MAX_CHARS = 200
_N = r"(-?\d*\.?\d+)"
_ASKING = re.compile(
    r"^(?:(?:hi|hey|ok|and|now|please|(?:can|could) you|tell me|what(?:'s|s| is| does| do)?|how much is|calculate"
    r"|compute|work out|solve|evaluate|find|the|(?:result|value) of)\b[ ,:]*)+"
    r"|(?:[ ,?.!=]|please|thanks|equals?|make)+$"
)
_REWRITES = {
    r"(?<=\d),(?=\d{3}\b)|\$": "",
    rf"(?:add|sum of) {_N} (?:and|to) {_N}": r"(\1 + \2)",
    rf"(?:subtract|take) {_N} (?:away )?from {_N}": r"(\2 - \1)",
    rf"difference between {_N} and {_N}": r"(\1 - \2)",
    rf"(?:multiply|product of) {_N} (?:by|and|with) {_N}": r"(\1 * \2)",
    rf"divide {_N} by {_N}": r"(\1 / \2)",
    rf"{_N} ?(?:%|per ?cent) of {_N}": r"(\1 * \2 / 100)",
    rf"half of {_N}": r"(\1 / 2)",
    rf"(?:double|twice) {_N}": r"(\1 * 2)",
    rf"square root of {_N}": r"((\1) ** 0.5)",
    r"squared": "** 2",
    r"cubed": "** 3",
    r"(?:raised )?to the power of|\^": "**",
    r"plus": "+",
    r"minus|negative|\u2212": "-",
    r"times|multiplied by|x|\u00d7": "*",
    r"divided by|over|\u00f7": "/",
}
_OPERATIONS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
}
_MODULO = re.compile(r"\bmod(?:ulo)?\b")


def read(words: str) -> ast.expr | None:
    """Return the sum that the message asks for, or None unless the whole message is one."""
    if len(words) > _MAX_CHARS:
        return None
    text = _ASKING.sub("", in_digits(words, lone_one=True))
    for pattern, symbols in _REWRITES.items():
        text = re.sub(pattern, symbols, text)
    if found := re.fullmatch(rf"(?:average|mean) of ((?:{_N}(?:,? and |, ))+{_N})", text):
        numbers = re.findall(_N, found[1])
        text = f"({' + '.join(numbers)}) / {len(numbers)}"
    # A "%" that is left is a percentage of something unsaid, as in "100 + 10%".
    if not re.fullmatch(r"[\d .+*/()-]+", _MODULO.sub("*", text)):
        return None
    try:
        tree = ast.parse(_MODULO.sub("%", text).strip(), mode="eval").body
    except SyntaxError:
        return None
    return tree if isinstance(tree, ast.BinOp) and _is_sum(tree) else None


async def evaluate(node: ast.expr, turn: Turn) -> float:
    if isinstance(node, ast.BinOp):
        a, b = await evaluate(node.left, turn), await evaluate(node.right, turn)
        result: float = await turn.call_tool("calc", {"op": _OPERATIONS[type(node.op)], "a": a, "b": b})
        return result
    if isinstance(node, ast.UnaryOp):
        return await evaluate(node.operand, turn) * (-1 if isinstance(node.op, ast.USub) else 1)
    number: float = ast.literal_eval(node)
    return number


def written(node: ast.expr) -> str:
    """Write the sum without asterisks, which Markdown would take for emphasis."""
    return ast.unparse(node).replace("**", "^").replace("*", "\u00d7").replace("%", "mod")


def _is_sum(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return type(node.op) in _OPERATIONS and _is_sum(node.left) and _is_sum(node.right)
    if isinstance(node, ast.UnaryOp):
        return _is_sum(node.operand)
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)
