"""For testing your own grants and policies."""

import json
from collections.abc import AsyncIterator, Iterable
from typing import Any

from agents.base import Agent, Turn
from agents.tool_errors import ApprovalPending, ToolError


def scripted(calls: Iterable[tuple[str, dict[str, Any]]]) -> type[Agent]:
    """An agent that makes the same tool calls whatever it is asked, and reports a line for each.

    A line is the tool's name and then its result as JSON, the error's class and message, or `ApprovalPending`.
    """
    script = list(calls)

    class Scripted(Agent):
        async def reply(self, turn: Turn) -> AsyncIterator[str]:
            if turn.approval:
                yield turn.text
                return
            for name, args in script:
                try:
                    outcome = json.dumps(await turn.call_tool(name, args))
                except ToolError as error:
                    outcome = f"{type(error).__name__}: {error}"
                except ApprovalPending:
                    outcome = "ApprovalPending"
                yield f"{name}: {outcome}\n"

    return Scripted
