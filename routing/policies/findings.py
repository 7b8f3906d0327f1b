"""What a check of a condition goes by, and what it finds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum

from agents.config.spec import AgentSpec
from agents.tools.registry import ToolRegistry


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
    """What the names in a condition may refer to."""

    tools: ToolRegistry
    agents: Mapping[str, AgentSpec]
    stages: Collection[str]
    callers: Collection[str]
    groups: Collection[str]
