"""Tools by name, and strict dispatch to them."""

import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from pydantic import BaseModel

from agents.base import Caller
from agents.support.text import unknown
from agents.support.threads import BoundedThreads
from agents.tool_errors import UnknownTool
from agents.tools.asker import current_asker
from agents.tools.schemas.arguments import ArgumentValidator, Schema
from agents.tools.schemas.signature import caller_parameters, schema_of

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class RegisteredTool:
    name: str
    function: Callable[..., Any]
    arguments: ArgumentValidator
    description: str
    side_effects: bool
    timeout: float
    # Whether its results and errors hold nothing that an outsider wrote.
    trusted: bool = False
    # Whether its arguments leave the company, though it changes nothing.
    outward: bool = False
    # The MCP server at which it uses the asker's own account, if it does.
    account_at: str = ""
    # Whether it only holds the place of a tool that such a server has yet to list.
    is_unlisted: bool = False
    _threads: BoundedThreads = field(default_factory=BoundedThreads, repr=False, compare=False)

    @property
    def schema(self) -> Schema:
        return self.arguments.schema

    @property
    def needs_asker(self) -> bool:
        """Return whether it must be told more of who is asking than their name."""
        return bool(self.account_at or self.arguments.reserved)

    def takes_number(self, argument: str) -> bool:
        schema = self.schema.get("properties", {}).get(argument)
        return isinstance(schema, dict) and schema.get("type") in ("integer", "number")

    def with_caller(self, args: dict[str, Any], caller: Caller | None = None) -> dict[str, Any]:
        """Return the arguments with each `Caller` parameter filled. Outside any hub, the terminal is asking."""
        asker = current_asker.get()
        caller = caller or (asker and asker.caller) or Caller("terminal")
        return args | dict.fromkeys(self.arguments.reserved, caller)

    async def run(self, args: dict[str, Any], on_start: Callable[[], None] = lambda: None) -> Any:
        """Call it without blocking the event loop. The arguments must have been checked.

        `on_start` is called once it no longer waits for a thread.
        """
        args = self.with_caller(args)
        if inspect.iscoroutinefunction(self.function):
            on_start()
            return await self.function(**args)

        def call() -> Any:
            result = self.function(**args)
            # Something lazy, such as a queryset, does its work here and not on the event loop.
            lazy = isinstance(result, Iterable) and not isinstance(
                result, str | bytes | Mapping | BaseModel | Awaitable
            )
            return list(result) if lazy else result

        result = await self._threads.run(call, on_start=on_start)
        return await result if inspect.isawaitable(result) else result


class ToolRegistry:
    def __init__(self, tools: Iterable[RegisteredTool] = (), awaited: Collection[str] = ()) -> None:
        self._tools = {each.name: each for each in tools}
        # The MCP servers whose tools will be known only once someone has connected an account.
        self.awaited = frozenset(awaited)

    def awaits(self, name: str) -> bool:
        """Return whether the name may be that of a tool which an awaited server has yet to list."""
        return "." in name and is_tool_name(name) and name.partition(".")[0] in self.awaited

    def register(
        self,
        name: str,
        fn: Callable[..., Any],
        args: Collection[str] | Mapping[str, Any] | None = None,
        *,
        description: str | None = None,
        side_effects: bool = True,
        timeout: float = 30,
        trusted: bool = False,
        outward: bool = False,
        account_at: str = "",
    ) -> None:
        """`args` is a set of names, all required, or a JSON Schema. Without it, the function's signature says."""
        if not is_tool_name(name):
            raise ValueError(f'"{name}" cannot name a tool: use ASCII letters, digits, "_", "-" and "."')
        if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
            raise TypeError(f"the tool {name} must return its result, not yield it")
        if isinstance(args, str):
            raise TypeError(f'args must be a set of names, such as {{"{args}"}}, or a JSON Schema')
        if args is None:
            args = schema_of(fn)
        elif not isinstance(args, Mapping):
            args = {"properties": {each: {} for each in sorted(args)}, "required": sorted(args)}
        arguments = ArgumentValidator(args, caller_parameters(fn))
        for each in arguments.reserved:
            if each in args.get("properties", ()) or each in args.get("required", ()):
                raise TypeError(f'the hub fills "{each}" of the tool {name}, as it is a Caller: leave it out of args')
        described = (inspect.getdoc(fn) or "") if description is None else description
        self._tools[name] = RegisteredTool(
            name, fn, arguments, described, side_effects, timeout, trusted, outward, account_at
        )

    def dispatch(self, name: str, args: dict[str, Any], *, caller: Caller | None = None) -> Any:
        """What the function returns: an awaitable, for an async one. It runs only with valid arguments."""
        found = self[name]
        found.arguments.check(args)
        return found.function(**found.with_caller(args, caller))

    def __getitem__(self, name: str) -> RegisteredTool:
        if name not in self._tools:
            raise UnknownTool(unknown("tool", str(name), self._tools))
        return self._tools[name]

    def __contains__(self, name: str) -> bool:
        return name in self._tools

    def __iter__(self) -> Iterator[RegisteredTool]:
        return iter(self._tools.values())


def is_tool_name(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]{1,200}", name, re.ASCII))


def is_granted(name: str, grants: Collection[str]) -> bool:
    """A grant is a tool's name, or `server.*` for all of an MCP server's tools."""
    return name in grants or ("." in name and f"{name.partition('.')[0]}.*" in grants)


# What `@tool` registers in, and the hub serves.
plugin_tools = ToolRegistry()


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *, side_effects: bool = True, timeout: float = 30, trusted: bool = False, outward: bool = False
) -> Callable[[Function], Function]: ...
def tool(
    function: Any = None,
    /,
    *,
    side_effects: bool = True,
    timeout: float = 30,
    trusted: bool = False,
    outward: bool = False,
) -> Any:
    """Register a function as a tool, with its name, its docstring and the schema of its signature."""

    def register(function: Function) -> Function:
        plugin_tools.register(
            function.__name__, function, side_effects=side_effects, timeout=timeout, trusted=trusted, outward=outward
        )
        return function

    return register(function) if function else register
