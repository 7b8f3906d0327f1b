"""Whether something can ever equal the value that a condition compares it with."""

import difflib
import json
from collections.abc import Collection
from typing import Any

from agents.registry import MATCH_SECONDS
from agents.support.text import did_you_mean, excerpt, unknown
from agents.support.timed_patterns import compile_timed
from agents.tools.schemas.patterns import pattern_matcher
from routing.policies.findings import Finding, PolicyNames, Severity
from routing.policies.shapes import Shape

# Names that are less alike than this are taken to be different ones.
MISSPELT = 0.8


def check_value(subject: str, shape: Shape, value: Any, names: PolicyNames) -> Finding | None:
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
    if isinstance(value, str) and value and not fits_pattern(shape, value):
        return Finding(Severity.BROKEN, f"{never}; it must match {excerpt(shape.pattern)}")
    return None


def fits_pattern(shape: Shape, value: str) -> bool:
    matches = pattern_matcher(shape.pattern) if shape.pattern else None
    try:
        return not matches or matches(value, MATCH_SECONDS)
    except TimeoutError:
        return True


def _is_one_of_its_ids(pattern: str, name: str) -> bool:
    try:
        return bool(compile_timed(pattern).fullmatch(name, timeout=MATCH_SECONDS))
    except TimeoutError:
        return False


def _misspelling(name: str, known: Collection[str]) -> str:
    if not difflib.get_close_matches(name.lower(), [each.lower() for each in known], cutoff=MISSPELT):
        return ""
    return did_you_mean(name, known)


def _check_agent(name: str, names: PolicyNames) -> Finding | None:
    if not name or name in names.agents:
        return None
    for agent in names.agents.values():
        if agent.pattern and _is_one_of_its_ids(agent.pattern, name):
            message = f'"{name}" is one of the ids of an agent, and a condition sees its name: write "{agent.name}"'
            return Finding(Severity.BROKEN, message)
    return Finding(Severity.BROKEN, unknown("agent", name, names.agents))


def _check_caller(name: str, names: PolicyNames) -> Finding | None:
    """Never refused: keys are not in hub.yaml, and a user may have no account until they first sign in."""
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
