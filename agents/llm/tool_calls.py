"""Tools in the chat completions protocol: offering them, assembling streamed calls, and answering those."""

import asyncio
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from agents.base import PastCall, Turn
from agents.errors import AgentError, Fault
from agents.llm.wire import CallFragment
from agents.text import jsonable
from agents.tools.errors import ToolError, UnknownResult
from agents.tools.registry import Tool

MAX_PARALLEL = 32
MAX_ARGUMENT_CHARS = 200_000

Wire = dict[str, Any]


def wire_name(name: str) -> str:
    """Providers take no dots in a function's name, and at most 64 characters."""
    name = re.sub(r"[^\w-]", "__", name, flags=re.ASCII)
    return name if len(name) <= 64 else f"{name[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def offer(tools: Iterable[Tool]) -> list[Wire]:
    return [
        {
            "type": "function",
            "function": {"name": wire_name(t.name), "description": t.description, "parameters": t.schema},
        }
        for t in tools
    ]


@dataclass
class Requested:
    id: str = ""
    name: str = ""
    arguments: str = ""

    def args(self) -> Any:
        """Broken JSON stays text, for the gate to refuse and record."""
        try:
            return json.loads(self.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return self.arguments


class Assembler:
    """A call arrives in fragments, keyed by index. Some servers omit the index, or give every call the same one."""

    def __init__(self) -> None:
        self.calls: list[Requested] = []
        self._by_index: dict[int | None, Requested] = {}

    def add(self, fragment: CallFragment) -> None:
        call, function = self._by_index.get(fragment.index), fragment.function
        if (
            not call
            or (fragment.id and call.id and fragment.id != call.id)
            or (fragment.index is None and function.name)
        ):
            self.calls.append(call := Requested())
            self._by_index[fragment.index] = call
        call.id = fragment.id or call.id
        call.name = function.name or call.name
        arguments = function.arguments or ""
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
        if len(self.calls) > MAX_PARALLEL or len(call.arguments) > MAX_ARGUMENT_CHARS:
            raise AgentError(Fault.RUNAWAY, "the model asked for too many tool calls at once, or for too large a one")


async def run(requested: Sequence[Requested], turn: Turn, step: int) -> list[PastCall]:
    """Calls that only read run together. If any has side effects they run in order, as the model may rely on it,
    and none runs after one that waits for approval.
    """
    offered = {wire_name(tool.name): tool for tool in turn.tools}

    async def one(position: int, call: Requested) -> PastCall:
        name = offered[call.name].name if call.name in offered else call.name
        try:
            result = json.dumps(await turn.call_tool(name, call.args()), ensure_ascii=False)
        except ToolError as error:
            if isinstance(error, UnknownResult) and offered[call.name].side_effects:
                raise AgentError(Fault.TOOL_CUT_OFF, str(error)) from error
            result = json.dumps({"error": str(error)}, ensure_ascii=False)
        return PastCall(call.id or f"call{step:02}{position:03}", name, call.args(), result)

    if any(call.name in offered and offered[call.name].side_effects for call in requested):
        return [await one(position, call) for position, call in enumerate(requested)]
    ended = await asyncio.gather(*(one(*each) for each in enumerate(requested)), return_exceptions=True)
    for each in ended:
        if isinstance(each, BaseException):
            raise each
    return [each for each in ended if isinstance(each, PastCall)]


def exchange(text: str, calls: Sequence[PastCall]) -> list[Wire]:
    """The assistant's calls, each followed by its result. Providers refuse a history that lacks one."""
    requests = [
        {
            "id": call.id,
            "type": "function",
            "function": {
                "name": wire_name(call.tool) or "unnamed",
                "arguments": json.dumps(jsonable(call.args) if isinstance(call.args, dict) else {}),
            },
        }
        for call in calls
    ]
    results = [{"role": "tool", "tool_call_id": call.id, "content": call.result} for call in calls]
    return [{"role": "assistant", "content": text or None, "tool_calls": requests}, *results]
