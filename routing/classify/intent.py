"""What classification is asked, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from agents.spec import AgentSpec


class Stage(StrEnum):
    NAMED = "named"
    KEYWORD = "keyword"
    LOCAL = "local"


@dataclass(frozen=True)
class Query:
    text: str
    # The agents that this message may be routed to, in order. `fallback` is always among them.
    agents: Mapping[str, AgentSpec]
    named: str = ""


@dataclass(frozen=True)
class Candidate:
    agent: str
    score: float


@dataclass(frozen=True)
class Intent:
    agent: str
    confidence: float
    stage: Stage
    reason: str
    candidates: tuple[Candidate, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return {
            "intent": self.agent,
            "confidence": round(self.confidence, 4),
            "stage": self.stage.value,
            "reason": self.reason,
            "candidates": [{"agent": each.agent, "score": round(each.score, 4)} for each in self.candidates],
        }
