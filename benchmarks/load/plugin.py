"""The agents and tools that odd requests are aimed at. `stall` reports on the event loop from inside the hub."""

import asyncio
import time
from typing import Any

from agents import Turn, agent, tool
from agents.tools.registry import plugin_tools

TICK_SECONDS = 0.01


class LoopWatch:
    def __init__(self) -> None:
        self.longest = 0.0
        self.task: asyncio.Task[None] | None = None

    async def watch(self) -> None:
        while True:
            started = time.perf_counter()
            await asyncio.sleep(TICK_SECONDS)
            self.longest = max(self.longest, time.perf_counter() - started - TICK_SECONDS)


_watch = LoopWatch()


@agent("stall")
async def stall(text: str) -> str:
    """The longest that the loop has been late since this was last asked, in seconds."""
    _watch.task = _watch.task or asyncio.create_task(_watch.watch())
    longest, _watch.longest = _watch.longest, 0.0
    return str(longest)


@agent("echo")
async def echo(text: str, turn: Turn) -> str:
    return f"{sum(len(file.data) for file in turn.files)} bytes" if turn.files else text


@tool(side_effects=False)
async def total(numbers: list[int]) -> int:
    return sum(numbers)


@tool(side_effects=False)
def rows(count: int) -> list[dict[str, int]]:
    return [{"row": 1}] * count


async def _take(**arguments: Any) -> str:
    return "taken"


plugin_tools.register("distinct", _take, {"properties": {"things": {"type": "array", "uniqueItems": True}}})
plugin_tools.register("coded", _take, {"properties": {"code": {"type": "string", "pattern": "^(a|aa)+$"}}})
