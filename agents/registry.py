"""Which agent answers to an id."""

import logging
import re
from collections.abc import Callable, Iterator
from typing import Any

from agents.support.text import excerpt
from agents.support.timed_patterns import compile_timed, may_backtrack

# An `Agent` class, an agent function or a transport.
Target = Callable[..., Any]

MATCH_SECONDS = 0.05

logger = logging.getLogger(__name__)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f'"{excerpt(pattern)}" is not a valid regular expression: {error}') from None


class AgentRegistry:
    """Patterns are regular expressions, tried in the order that they were registered against the whole id."""

    def __init__(self) -> None:
        self._entries: list[tuple[re.Pattern[str], Target]] = []
        self._timed: set[str] = set()

    @property
    def may_be_slow(self) -> bool:
        """Whether `resolve` should be kept off the event loop."""
        return bool(self._timed)

    def register(self, pattern: str, target: Target) -> None:
        if not callable(target):
            raise TypeError("a target is an Agent class, a function or a transport such as HTTPTransport(url)")
        self._entries.append((compile_pattern(pattern), target))
        if may_backtrack(pattern):
            self._timed.add(pattern)

    def resolve(self, agent_id: str) -> Target:
        for pattern, target in self._entries:
            if self._matches(pattern, agent_id):
                return target
        raise ValueError(f'no pattern matches the agent id "{excerpt(agent_id)}"')

    def __iter__(self) -> Iterator[tuple[str, Target]]:
        return ((pattern.pattern, target) for pattern, target in self._entries)

    def _matches(self, pattern: re.Pattern[str], agent_id: str) -> bool:
        if pattern.pattern not in self._timed:
            return bool(pattern.fullmatch(agent_id))
        try:
            return bool(compile_timed(pattern.pattern).fullmatch(agent_id, timeout=MATCH_SECONDS))
        except TimeoutError:
            logger.warning("The pattern %s took too long over an id, and counts as not matching it", pattern.pattern)
            return False
