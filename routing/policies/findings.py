"""Says what a check of a condition can find, and whether a value that the condition names ever occurs."""

import difflib
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from agents.config.spec import AgentSpec
from agents.registry import MATCH_SECONDS
from agents.support.text import did_you_mean, excerpt, unknown
from agents.support.timed_patterns import compile_timed
from agents.tools.registry import ToolRegistry
from agents.tools.schemas.patterns import pattern_matcher
from routing.policies.shapes import Shape

# Names that are less alike than this are taken to be different ones.
MISSPELT = 0.8


class Severity(StrEnum):
    # The rule cannot work as it is written. The admin refuses it.
    BROKEN = "broken"
    # It is probably a slip, but may name something that is yet to come.
    DOUBTFUL = "doubtful"
    # Even `apply --strict` lets it through.
    NOTE = "note"


@dataclass(frozen=True)
class Finding:
    severity: Severity
    message: str


@dataclass(frozen=True)
class PolicyNames:
    """Holds what the names in a condition may refer to."""

    tools: ToolRegistry
    agents: Mapping[str, AgentSpec]
    stages: Collection[str]
    callers: Collection[str]
    groups: Collection[str]


def check_value(subject: str, shape: Shape, value: Any, names: PolicyNames) -> Finding | None:
    """Return a finding if the subject, which has this shape, may never equal the value."""
    if shape.names == "caller":
        return _check_caller(value, names)
    if shape.names == "group":
        return _check_group(value, names)
    if shape.names == "agent":
        return _check_agent(value, names)
    never = f"{excerpt(subject, 40)} is never {excerpt(json.dumps(value, ensure_ascii=False, default=repr), 40)}"
    if shape.choices is not None and value not in shape.choices:
        listed = excerpt(", ".join(map(str, dict.fromkeys(shape.choices))), 200)
        return Finding(Severity.BROKEN, f"{never}; it is one of {listed}")
    matches = pattern_matcher(shape.pattern) if shape.pattern else None
    with suppress(TimeoutError):
        if matches and isinstance(value, str) and value and not matches(value, MATCH_SECONDS):
            return Finding(Severity.BROKEN, f"{never}; it must match {excerpt(shape.pattern)}")
    return None


def _misspelling(name: str, known: Collection[str]) -> str:
    if not difflib.get_close_matches(name.lower(), [each.lower() for each in known], cutoff=MISSPELT):
        return ""
    return did_you_mean(name, known)


def _check_agent(name: str, names: PolicyNames) -> Finding | None:
    if not name or name in names.agents:
        return None
    for agent in names.agents.values():
        with suppress(TimeoutError):
            if agent.pattern and compile_timed(agent.pattern).fullmatch(name, timeout=MATCH_SECONDS):
                fix = f'a condition sees its name: write "{agent.name}"'
                return Finding(Severity.BROKEN, f'"{name}" is one of the ids of an agent, and {fix}')
    return Finding(Severity.BROKEN, unknown("agent", name, names.agents))


def _check_caller(name: str, names: PolicyNames) -> Finding | None:
    """Refuse no name, since keys are not in hub.yaml and a user may have no account until they first sign in."""
    if not name or name in names.callers:
        return None
    hint = _misspelling(name, names.callers)
    severity = Severity.DOUBTFUL if hint else Severity.NOTE
    return Finding(severity, f'no key or user is named "{excerpt(name)}" yet{hint}')


def _check_group(name: str, names: PolicyNames) -> Finding | None:
    if name in names.groups:
        return None
    hint = _misspelling(name, names.groups)
    if hint:
        return Finding(Severity.BROKEN, f'no group is named "{excerpt(name)}"{hint}; if it is a new one, add it first')
    return Finding(Severity.DOUBTFUL, f'no group is named "{excerpt(name)}" yet, so nobody is in it')
