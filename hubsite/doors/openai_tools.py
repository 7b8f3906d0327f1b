"""Reads a client's own tools, which the two OpenAI doors spell a little differently."""

import json
import re
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, Field, field_validator

from agents.client_tools import ClientTool
from agents.support.text import did_you_mean, excerpt, storable
from routing.errors import Invalid

MAX_TOOLS = 512
# Their names, descriptions and schemas together.
MAX_TOOL_CHARS = 1_000_000

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Function(BaseModel):
    name: str | None = None
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class SentTool(Function):
    """Chat completions put a function's fields under `function`, and the Responses API puts them beside `type`."""

    type: str = "function"
    function: Function | None = None


@dataclass(frozen=True)
class ToolOffer:
    """This is what the hub is to offer a model, of the tools that a client has sent."""

    tools: list[ClientTool] = field(default_factory=list)
    # `tool_choice` and `parallel_tool_calls`, as chat completions spell them.
    parameters: dict[str, Any] = field(default_factory=dict)
    # For `X-Hub-Ignored`: the types of the tools that are not functions, and parameters that have no effect.
    ignored: list[str] = field(default_factory=list)


class ToolFields(BaseModel):
    """A request's body inherits these fields."""

    tools: Annotated[list[SentTool], Field(fail_fast=True)] | None = None
    tool_choice: Any = None
    parallel_tool_calls: bool | None = None

    @field_validator("tools", mode="before")
    @classmethod
    def _bound_tools(cls, tools: Any) -> Any:
        if isinstance(tools, list) and len(tools) > MAX_TOOLS:
            raise ValueError(f"has {len(tools):,} tools, and the limit is {MAX_TOOLS}")
        return tools

    def tool_offer(self) -> ToolOffer:
        """Check the tools and the choice among them. Call this from the reader that `HttpContext.interpret` runs."""
        sent = self.tools or []
        ignored = [tool.type for tool in sent if tool.type != "function" and _NAME.fullmatch(tool.type)]
        ignored = list(dict.fromkeys(ignored))[:20]
        tools, choice = _apply_choice(self.tool_choice, _functions_among(sent))
        parameters: dict[str, Any] = {}
        if choice != "auto":
            parameters["tool_choice"] = choice
        if self.parallel_tool_calls is not None:
            if tools:
                parameters["parallel_tool_calls"] = self.parallel_tool_calls
            else:
                ignored.append("parallel_tool_calls")
        return ToolOffer(tools, parameters, ignored)


def _functions_among(sent: list[SentTool]) -> list[ClientTool]:
    tools: dict[str, ClientTool] = {}
    for index, each in enumerate(sent):
        if each.type != "function":
            continue
        tool = _read_function(f"tools[{index}]", each.function or each)
        if tool.name in tools:
            raise Invalid(f'tools[{index}]: an earlier tool is also named "{tool.name}". Give each its own name.')
        tools[tool.name] = tool
    size = sum(
        len(tool.name + tool.description + json.dumps(tool.schema, ensure_ascii=False)) for tool in tools.values()
    )
    if size > MAX_TOOL_CHARS:
        raise Invalid(f"tools: have {size:,} characters in all, and the limit is {MAX_TOOL_CHARS:,}")
    return list(tools.values())


def _read_function(where: str, function: Function) -> ClientTool:
    if not function.name or not _NAME.fullmatch(function.name):
        raise Invalid(f"{where}: a function needs a name of 1 to 64 letters, digits, underscores or hyphens")
    schema = function.parameters or {"properties": {}}
    if "type" not in schema:
        schema = {"type": "object", **schema}
    if schema["type"] != "object":
        raise Invalid(f'{where}: the parameters of "{function.name}" must be a JSON Schema of the type "object"')
    is_strict = bool(function.strict and function.parameters)
    return ClientTool(function.name, storable(function.description or ""), schema, is_strict)


def _apply_choice(choice: Any, tools: list[ClientTool]) -> tuple[list[ClientTool], Any]:
    """Return the tools to offer, and the `tool_choice` to send with them.

    A client's `none` withholds its own tools, and leaves the agent those that the operator gave it.
    """
    if isinstance(choice, dict) and choice.get("type") == "function":
        return tools, {"type": "function", "function": {"name": _chosen_name(choice, tools)}}
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        tools, choice = _allowed(choice.get("allowed_tools", choice), tools)
    if choice is None or choice == "auto":
        return tools, "auto"
    if choice == "none":
        return [], "auto"
    if choice != "required":
        raise Invalid('tool_choice: must be "auto", "none", "required" or one of the functions in tools')
    if not tools:
        raise Invalid('tool_choice: "required" needs at least one function in tools')
    return tools, choice


def _allowed(choice: Any, tools: list[ClientTool]) -> tuple[list[ClientTool], Any]:
    listed = choice.get("tools") if isinstance(choice, dict) else None
    if not isinstance(listed, list) or len(listed) > MAX_TOOLS or not all(isinstance(each, dict) for each in listed):
        raise Invalid("tool_choice: allowed_tools needs a list of some of the request's tools")
    names = {_chosen_name(each, tools) for each in listed if each.get("type") == "function"}
    return [tool for tool in tools if tool.name in names], choice.get("mode")


def _chosen_name(choice: dict[str, Any], tools: list[ClientTool]) -> str:
    function = choice.get("function", choice)
    name = function.get("name") if isinstance(function, dict) else None
    if not isinstance(name, str):
        raise Invalid("tool_choice: a function needs a name")
    names = [tool.name for tool in tools]
    if name not in names:
        shown = excerpt(storable(name), 64)
        raise Invalid(f'tool_choice: no function in tools is named "{shown}"{did_you_mean(shown, names)}')
    return name
