"""Makes an agent of a function: plain, async or a generator of either sort."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import Any, cast

from agents.base import Agent, Turn
from agents.blocking import Threads

_END: Any = object()


def as_agent_class(target: Callable[..., Any]) -> type[Agent]:
    if isinstance(target, type) and issubclass(target, Agent):
        return target
    takes_turn = _takes_turn(target)
    is_async = inspect.iscoroutinefunction(target) or inspect.isasyncgenfunction(target)
    threads = Threads()

    class FunctionAgent(Agent):
        async def reply(self, turn: Turn) -> AsyncIterator[str]:
            args = (turn.text, turn) if takes_turn else (turn.text,)
            result: Any = target(*args) if is_async else await threads.run(target, *args)
            if inspect.isawaitable(result):
                result = await result
            if inspect.isasyncgen(result):
                async with aclosing(result):
                    async for piece in result:
                        yield cast(str, piece)  # the dispatcher checks
            elif inspect.isgenerator(result):
                while (produced := await threads.run(next, result, _END)) is not _END:
                    yield produced
            else:
                yield result

    return FunctionAgent


def _takes_turn(function: Callable[..., Any]) -> bool:
    signature = inspect.signature(function)
    # `def shout(text, times=2)` has a second parameter, but not for the turn.
    for count in (2, 1) if "turn" in signature.parameters else (1, 2):
        try:
            signature.bind(*[None] * count)
        except TypeError:
            continue
        return count == 2
    name = getattr(function, "__name__", function)
    raise TypeError(f"an agent function takes (text) or (text, turn), but {name} takes {signature}")
