"""Which agent answers to an id."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from agents.support.text import excerpt

# An `Agent` class, an agent function or a transport.
Target = Callable[..., Any]


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f'"{excerpt(pattern)}" is not a valid regular expression: {error}') from None


class AgentRegistry:
    """Patterns are regular expressions, tried in the order that they were registered against the whole id."""

    def __init__(self) -> None:
        self._entries: list[tuple[re.Pattern[str], Target]] = []

    def register(self, pattern: str, target: Target) -> None:
        if not callable(target):
            raise TypeError("a target is an Agent class, a function or a transport such as HTTPTransport(url)")
        self._entries.append((compile_pattern(pattern), target))

    def resolve(self, agent_id: str) -> Target:
        for pattern, target in self._entries:
            if pattern.fullmatch(agent_id):
                return target
        raise ValueError(f'no pattern matches the agent id "{excerpt(agent_id)}"')

    def __iter__(self) -> Iterator[tuple[str, Target]]:
        return ((pattern.pattern, target) for pattern, target in self._entries)
