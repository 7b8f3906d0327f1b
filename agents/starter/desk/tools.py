import asyncio
import operator
from collections.abc import Callable
from decimal import Context, Decimal, DecimalException, localcontext
from typing import Annotated, Literal

from pydantic import Field

from agents import Refusal, tool
from agents.starter.desk import library

_OPERATIONS: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "remainder": operator.mod,
    "power": operator.pow,
}
_DIGITS = 100
_library = library.Library()


@tool(side_effects=False)
async def search(query: Annotated[str, Field(min_length=1, max_length=1000)]) -> list[dict[str, str]]:
    """Search the hub's documents. Gives up to five passages, best first. Cite their source and heading."""
    return await asyncio.to_thread(_library.search, library.folder(), query)


@tool(side_effects=False, trusted=True)
async def calc(op: Literal["add", "subtract", "multiply", "divide", "remainder", "power"], a: float, b: float) -> float:
    """Work out `a op b`: divide gives a / b, and power gives a to the power of b."""
    if (b == 0 and op in ("divide", "remainder")) or (op == "power" and a == 0 and b < 0):
        raise Refusal("Division by zero is undefined.")
    try:
        # In decimal, so that 0.1 + 0.2 is 0.3.
        with localcontext(Context(prec=_DIGITS, Emax=_DIGITS - 1)):
            result = _OPERATIONS[op](Decimal(str(a)), Decimal(str(b)))
    except DecimalException:
        raise Refusal("The result is undefined, too large or not a real number.") from None
    return int(result) if result == int(result) else float(result)
