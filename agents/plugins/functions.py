"""Makes an agent of a function: plain, async or a generator of either sort."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any, cast

from agents.base import Agent, Turn
from agents.files import File
from agents.support.threads import BoundedThreads

_END: Any = object()


def as_agent_class(target: Callable[..., Any]) -> type[Agent]:
    if isinstance(target, type) and issubclass(target, Agent):
        return target
    takes_turn = _takes_turn(target)
    is_async = inspect.iscoroutinefunction(target) or inspect.isasyncgenfunction(target)
    threads = BoundedThreads()

    class FunctionAgent(Agent):
        async def reply(self, turn: Turn) -> AsyncIterator[str | File]:
            turn = turn if is_async else _for_a_thread(turn)
            if not takes_turn:
                turn.report.ignored.extend(turn.parameters)
            args = (turn.text, turn) if takes_turn else (turn.text,)
            result: Any = target(*args) if is_async else await threads.run_in_turn(target, *args)
            if inspect.isawaitable(result):
                result = await result
            if inspect.isasyncgen(result):
                async with aclosing(result):
                    async for piece in result:
                        yield cast(str, piece)  # the dispatcher checks
            elif inspect.isgenerator(result):
                while (produced := await threads.run_in_turn(next, result, _END)) is not _END:
                    yield produced
            else:
                yield result

    return FunctionAgent


def _for_a_thread(turn: Turn) -> Turn:
    """A plain function cannot await, so on its thread `call_tool` blocks and returns the result."""
    loop, loop_thread = asyncio.get_running_loop(), threading.get_ident()

    async def through_the_gate(name: str, args: Any) -> Any:
        return await turn.call_tool(name, args)

    def call_tool(name: str, args: Any) -> Any:
        call = through_the_gate(name, args)
        return call if threading.get_ident() == loop_thread else asyncio.run_coroutine_threadsafe(call, loop).result()

    return replace(turn, call_tool=call_tool)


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
