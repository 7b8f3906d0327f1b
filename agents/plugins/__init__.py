"""Code that the operator has made available by name. Configuration picks from these names only."""

import importlib
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from agents.base import Agent, Transport
from agents.plugins.functions import as_agent_class
from agents.registry import AgentRegistry

Target = TypeVar("Target", bound=Callable[..., Any])

targets: dict[str, type[Agent]] = {}
# The pattern, and how to make its agent for an id, of each entry in the plug-ins' registries.
entries: list[tuple[str, Callable[[str], Agent]]] = []


class PluginError(Exception):
    pass


def agent(name: str) -> Callable[[Target], Target]:
    """Register an `Agent` class, or a function `f(text)` or `f(text, turn)`, as the target `name`.

    A later registration replaces an earlier one, so a plug-in can replace a built-in agent.
    """
    if not isinstance(name, str):
        raise TypeError('@agent needs a name: write @agent("name")')

    def register(target: Target) -> Target:
        targets[name] = as_agent_class(target)
        return target

    return register


def load(modules: Iterable[str]) -> None:
    """Import plug-ins, from the environment or from the working directory."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    for module in modules:
        try:
            registry = getattr(importlib.import_module(module), "registry", None)
            if isinstance(registry, AgentRegistry):
                _add_entries(registry)
        except Exception as error:
            raise PluginError(f'cannot import "{module}": {_describe(error)}') from error


def patterns() -> list[str]:
    return [pattern for pattern, _ in entries]


def _add_entries(registry: AgentRegistry) -> None:
    for pattern, target in registry:
        if isinstance(target, Transport):
            entries.append((pattern, target))
        else:
            entries.append((pattern, as_agent_class(target)))


def _describe(error: Exception) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    description = f"{type(error).__name__}: {error}"
    if frames:
        description += f" ({frames[-1].filename}, line {frames[-1].lineno})"
    return description
