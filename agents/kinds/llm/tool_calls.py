"""Offers an agent's tools to its model, and runs the calls that the model asks for."""

import asyncio
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence

from agents.base import PastCall, Turn
from agents.errors import AgentError, Fault
from agents.kinds.llm.fragments import RequestedCall
from agents.kinds.llm.wire import Json
from agents.tool_errors import ToolError, UnknownResult
from agents.tools.registry import RegisteredTool
from agents.tools.schemas.offer import offered_schema

MAX_NAME_CHARS = 64


class OfferedTools:
    """The tools under names that every provider takes, each its own."""

    def __init__(self, tools: Iterable[RegisteredTool]) -> None:
        self._by_function: dict[str, RegisteredTool] = {}
        for tool in tools:
            name = function_name(tool.name)
            self._by_function[_with_digest(name, tool.name) if name in self._by_function else name] = tool
        self._functions = {tool.name: name for name, tool in self._by_function.items()}

    def __len__(self) -> int:
        return len(self._functions)

    def __contains__(self, tool_name: str) -> bool:
        return tool_name in self._functions

    def definitions(self) -> list[Json]:
        return [
            {
                "type": "function",
                "function": {"name": name, "description": tool.description, "parameters": offered_schema(tool)},
            }
            for name, tool in self._by_function.items()
        ]

    def function_for(self, tool_name: str) -> str:
        return self._functions.get(tool_name) or function_name(tool_name)

    def tool_for(self, function: str) -> str:
        """A name that was not offered is left for the gate to judge."""
        return self._by_function[function].name if function in self._by_function else function


def function_name(tool_name: str) -> str:
    name = re.sub(r"[^\w-]", "__", tool_name, flags=re.ASCII) or "unnamed"
    if name[0].isdigit() or name[0] == "-":
        name = f"_{name}"
    return name if len(name) <= MAX_NAME_CHARS else _with_digest(name, tool_name)


def _with_digest(name: str, tool_name: str) -> str:
    digest = hashlib.sha256(tool_name.encode(errors="replace")).hexdigest()[:8]
    return f"{name[: MAX_NAME_CHARS - 9]}_{digest}"


async def run_calls(
    calls: Sequence[RequestedCall], offered: OfferedTools, turn: Turn, on_start: Callable[[RequestedCall], None]
) -> list[PastCall]:
    """Calls that only read run together. If any has side effects they run in order, as the model may rely on it,
    and none runs after one that waits for approval.
    """
    acting = {tool.name for tool in turn.tools if tool.side_effects}

    async def run(call: RequestedCall) -> PastCall:
        name = offered.tool_for(call.name)
        on_start(call)
        try:
            result = await turn.call_tool(name, call.args())
        except ToolError as error:
            if isinstance(error, UnknownResult) and name in acting:
                raise AgentError(Fault.TOOL_CUT_OFF, str(error)) from error
            result = {"error": str(error)}
        return PastCall(call.id, name, call.args(), json.dumps(result, ensure_ascii=False))

    if any(offered.tool_for(call.name) in acting for call in calls):
        return [await run(call) for call in calls]
    ended = await asyncio.gather(*map(run, calls), return_exceptions=True)
    for each in ended:
        if isinstance(each, BaseException):
            raise each
    return [each for each in ended if isinstance(each, PastCall)]
