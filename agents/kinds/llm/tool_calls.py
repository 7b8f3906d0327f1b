"""Offers an agent's tools to its model, and runs the calls that the model asks for."""

import asyncio
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from agents.base import HAND_OVER, Turn
from agents.client_tools import PREFIX, ClientTool, is_client_tool
from agents.errors import AgentError, Fault, HandOver
from agents.kinds.llm.colleagues import colleague_functions
from agents.kinds.llm.transcript import Function, FunctionCall, FunctionResult
from agents.support.json_values import member
from agents.tool_errors import ToolError, UnknownResult
from agents.tools.schemas.offer import offered_schema

MAX_NAME_CHARS = 64
RESULT_FILES = "The tools returned these files. The user has them too."


class OfferedTools:
    """These are the tools, each under a name of its own that every provider takes. The agent's choose theirs first."""

    def __init__(self, turn: Turn, client_tools: Sequence[ClientTool] = ()) -> None:
        self._functions: dict[str, Function] = {}
        self._tools: dict[str, str] = {}
        self.has_client_tools = bool(client_tools)
        for tool in turn.tools:
            self._add(tool.name, Function(self._free_name(tool.name), tool.description, offered_schema(tool)))
        for function in colleague_functions(turn):
            if function.name not in self._tools:
                self._add(function.name, function)
        for each in client_tools:
            self._add(
                each.hub_name, Function(self._free_name(each.hub_name), each.description, each.schema, each.strict)
            )

    @classmethod
    def of(cls, functions: Mapping[str, Function]) -> "OfferedTools":
        """Return the tools as they were once offered. `functions` go by their names in the hub."""
        offered = cls(Turn(""))
        for tool_name, function in functions.items():
            offered._add(tool_name, function)
        return offered

    @property
    def by_hub_name(self) -> Mapping[str, Function]:
        return self._functions

    def __len__(self) -> int:
        return len(self._functions)

    def __contains__(self, tool_name: str) -> bool:
        return tool_name in self._functions

    def functions(self) -> list[Function]:
        return list(self._functions.values())

    def function_for(self, tool_name: str) -> str:
        return self._functions[tool_name].name if tool_name in self else function_name(tool_name.removeprefix(PREFIX))

    def tool_for(self, function: str) -> str:
        """A name that was not offered is left for the gate to judge."""
        return self._tools.get(function, function)

    def with_tool_choice(self, parameters: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return a caller's parameters, whose choice of tool is among its own, under the name that the model knows."""
        if "tool_choice" not in parameters:
            return parameters
        if not self.has_client_tools:
            return {name: value for name, value in parameters.items() if name != "tool_choice"}
        chosen = member(member(parameters["tool_choice"], "function"), "name")
        if not chosen:
            return parameters
        function = {"name": self.function_for(PREFIX + chosen)}
        return {**parameters, "tool_choice": {"type": "function", "function": function}}

    def _free_name(self, tool_name: str) -> str:
        name = function_name(tool_name.removeprefix(PREFIX))
        while name in self._tools:
            name = _with_digest(name, tool_name + name)
        return name

    def _add(self, tool_name: str, function: Function) -> None:
        self._functions[tool_name] = function
        self._tools[function.name] = tool_name


def function_name(tool_name: str) -> str:
    name = re.sub(r"[^\w-]", "__", tool_name, flags=re.ASCII) or "unnamed"
    if name[0].isdigit() or name[0] == "-":
        name = f"_{name}"
    return name if len(name) <= MAX_NAME_CHARS else _with_digest(name, tool_name)


def _with_digest(name: str, tool_name: str) -> str:
    digest = hashlib.sha256(tool_name.encode(errors="replace")).hexdigest()[:8]
    return f"{name[: MAX_NAME_CHARS - 9]}_{digest}"


class StepCalls:
    """These are the calls of one step. The agent's own go first, then a hand-over, and then the client's.

    So no hand-over comes before an action of the same step, and no call goes out while another waits.
    """

    def __init__(self, calls: Sequence[FunctionCall], offered: OfferedTools, turn: Turn) -> None:
        self._turn = turn
        self._acting = {tool.name for tool in turn.tools if tool.side_effects}
        may_hand_over = turn.hands_over_to and all(tool.name != HAND_OVER for tool in turn.tools)
        self._own: list[tuple[str, FunctionCall]] = []
        self._clients: list[tuple[str, FunctionCall]] = []
        self._hand_overs: list[FunctionCall] = []
        for call in calls:
            tool = offered.tool_for(call.name)
            if tool == HAND_OVER and may_hand_over:
                self._hand_overs.append(call)
            elif is_client_tool(tool):
                self._clients.append((tool, call))
            else:
                self._own.append((tool, call))
        # How many have been put to the gate.
        self.made = 0
        self.has_forwarded = False

    @property
    def has_client_calls(self) -> bool:
        return bool(self._clients)

    async def run(self) -> list[FunctionResult]:
        results = await self._run_own()
        results += [self._hand_over(call) for call in self._hand_overs]
        return results + [await self._run(tool, call) for tool, call in self._clients]

    async def _run_own(self) -> list[FunctionResult]:
        """Calls that only read run together. If any has side effects they run in order, as the model may rely on it,
        and none runs after one that waits for approval.
        """
        if any(tool in self._acting for tool, _ in self._own):
            return [await self._run(tool, call) for tool, call in self._own]
        ended = await asyncio.gather(*(self._run(tool, call) for tool, call in self._own), return_exceptions=True)
        for each in ended:
            if isinstance(each, BaseException):
                raise each
        return [each for each in ended if isinstance(each, FunctionResult)]

    def _hand_over(self, call: FunctionCall) -> FunctionResult:
        """Raise `HandOver`, or else tell the model why it has to answer the message itself."""
        agent = str(member(call.args, "agent") or "")
        obstacle = self._turn.why_not_hand_over(agent)
        if not obstacle:
            raise HandOver(agent)
        return FunctionResult(call.id, json.dumps({"error": f"Not handed over, because {obstacle}."}))

    async def _run(self, tool: str, call: FunctionCall) -> FunctionResult:
        self.made += 1
        try:
            result = await self._turn.call_tool(tool, call.args)
            self.has_forwarded = self.has_forwarded or is_client_tool(tool)
        except ToolError as error:
            if isinstance(error, UnknownResult) and tool in self._acting:
                raise AgentError(Fault.TOOL_CUT_OFF, str(error)) from error
            result = {"error": str(error)}
        return FunctionResult(call.id, json.dumps(result, ensure_ascii=False))
