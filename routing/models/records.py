"""The parts, attempts and calls that decisions and exchanges keep in their JSON columns."""

import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

from pydantic import Field

from agents.base import FALLBACK
from agents.files import PICTURE_TYPES, FileInfo
from agents.marks import UNMARKED, Marks
from routing.models.outcome import Outcome
from routing.models.redaction import Safe, StoredRecord
from routing.models.states import CallStatus

# A task that has paused for a person or a client gets this much of each result back.
TASK_CHARS = 60_000
# Later turns get a reply's results whole if they have this much in all, and otherwise the start of each.
WHOLE_CHARS = 20_000
START_CHARS = 4000


def cut_result(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]} […]"


def results_for_history(results: Sequence[str]) -> Sequence[str]:
    """Return what later turns get of a reply's results. A cut costs the provider's cache, and signed reasoning."""
    if sum(map(len, results)) <= WHOLE_CHARS:
        return results
    return [cut_result(result, START_CHARS) for result in results]


class UsageRecord(StoredRecord):
    input_tokens: Safe[int] = 0
    output_tokens: Safe[int] = 0
    cost: Safe[float] = 0.0
    # Whether something was used that no cost is known for, so that `cost` is too low.
    unpriced: Safe[bool] = False
    # Whether some of the tokens are the hub's own guess.
    estimated: Safe[bool] = Field(default=False, exclude_if=operator.not_)
    # The parts of `input_tokens` that were read from the provider's cache, and written to it.
    cached_tokens: Safe[int] = Field(default=0, exclude_if=operator.not_)
    cache_write_tokens: Safe[int] = Field(default=0, exclude_if=operator.not_)
    # USD, less what the writes added, so it may be negative. None if no price says what the cache costs.
    cache_saving: Safe[float | None] = Field(default=None, exclude_if=lambda saving: saving is None)

    @classmethod
    def total(cls, many: Collection["UsageRecord"]) -> "UsageRecord":
        savings = [each.cache_saving for each in many if each.cache_saving is not None]
        return cls(
            input_tokens=sum(each.input_tokens for each in many),
            output_tokens=sum(each.output_tokens for each in many),
            cost=sum(each.cost for each in many),
            unpriced=any(each.unpriced for each in many),
            estimated=any(each.estimated for each in many),
            cached_tokens=sum(each.cached_tokens for each in many),
            cache_write_tokens=sum(each.cache_write_tokens for each in many),
            cache_saving=sum(savings) if savings else None,
        )

    @property
    def is_empty(self) -> bool:
        return not (self.tokens or self.cost or self.unpriced)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class AttemptRecord(StoredRecord):
    agent: Safe[str] = ""
    # `answered`, `refused`, `cancelled`, `skipped`, or the `Fault` that ended it.
    result: Safe[str] = "cancelled"
    # For staff only: it may quote an upstream.
    detail: str = ""
    # The id that the agent was called by, which for a pattern is not its name.
    id: Safe[str] = ""
    probe: Safe[bool] = False
    ms: Safe[float] = 0
    usage: Safe[UsageRecord] = Field(default_factory=UsageRecord)
    # If it was the agent's candidate that tried: that one's version.
    candidate: Safe[str] = Field(default="", exclude_if=operator.not_)
    # If it was the agent itself, while its candidate had a share: that one's version.
    compared_with: Safe[str] = Field(default="", exclude_if=operator.not_)

    @property
    def is_candidates_failure(self) -> bool:
        """Return whether it belongs in the comparison only, and not in its agent's own figures."""
        return bool(self.candidate) and self.result != "answered"

    def also_safe(self) -> tuple[str, ...]:
        return ("detail",) if self.result == "skipped" else ()


class CandidateRecord(StoredRecord):
    agent: Safe[str]
    score: Safe[float]


class PartSummary(StoredRecord):
    """Where one part of a message went, and how that ended."""

    # Whom the router chose, and who answered.
    intent: Safe[str] = ""
    agent: Safe[str] = ""
    confidence: Safe[float] = 0
    stage: Safe[str] = ""
    outcome: Safe[str] = ""

    @property
    def stand_in(self) -> str:
        """Who took it over, if anyone did. `fallback` reporting a failure is no stand-in."""
        if self.outcome == Outcome.REROUTED or self.agent not in (FALLBACK, self.intent):
            return self.agent
        return ""

    @property
    def is_handed_over(self) -> bool:
        return self.outcome == Outcome.HANDED_OVER


class MarkedPart(PartSummary):
    marks: Safe[Marks] = Field(default=UNMARKED, exclude_if=UNMARKED.__eq__)


class DecisionPart(MarkedPart):
    """For staff: why it went there."""

    reason: str = ""
    candidates: Safe[list[CandidateRecord]] = []
    # Each candidate's nearest example. Some were other people's messages.
    examples: list[str] = []
    overruled: Safe[str] = ""
    subject: str = ""
    attempts: Safe[list[AttemptRecord]] = []
    # Those of the agents that its own agent consulted.
    consulted: Safe[list[AttemptRecord]] = Field(default=[], exclude_if=operator.not_)

    @property
    def all_attempts(self) -> list[AttemptRecord]:
        return [*self.attempts, *self.consulted]

    @property
    def advisers(self) -> list[str]:
        """Return the agents that a consultation reached, each once."""
        return list(dict.fromkeys(attempt.agent for attempt in self.consulted if attempt.result != "skipped"))

    def redacted(self) -> Self:
        return super().redacted().model_copy(update={"examples": [""] * len(self.examples)})


class RouteRecord(StoredRecord):
    """How the request that a tool call serves came to its agent. Policies see this."""

    # `direct` for a call that no agent made.
    stage: Safe[str] = "direct"
    confidence: Safe[float] = 1.0
    # Whether it was the hub, and not the user, that put this request before this agent.
    inferred: Safe[bool] = False


class CallRecord(StoredRecord):
    id: Safe[str]
    tool: str = ""
    args: Any = {}
    status: Safe[str] = ""
    error: str = ""
    acted: Safe[bool] = False
    # As JSON, for a model's history.
    result: str = ""
    # Off for a name that the hub has no tool by, and which a model may have made of anything.
    is_known_tool: Safe[bool] = Field(default=True, exclude_if=bool)
    # For a consultation: of whom.
    consulted: Safe[str] = Field(default="", exclude_if=operator.not_)

    def also_safe(self) -> tuple[str, ...]:
        return ("tool",) if self.is_known_tool else ()

    def with_agents_renamed(self, names: Mapping[str, str]) -> Self:
        if self.consulted not in names:
            return self
        name = names[self.consulted]
        args = self.args | {"agent": name} if self.args else self.args
        return self.model_copy(update={"consulted": name, "args": args})

    def for_caller(self) -> dict[str, Any]:
        """Describe the call without its result. The agent chooses what to tell of that."""
        return self.model_dump(exclude={"result", "is_known_tool"})


class FileRecord(StoredRecord):
    id: Safe[str]
    name: str = ""
    media_type: str = ""
    size: Safe[int] = 0

    @classmethod
    def of(cls, file: FileInfo) -> Self:
        return cls(id=file.id, name=file.name, media_type=file.media_type, size=file.size)

    @property
    def url(self) -> str:
        return f"/api/files/{self.id}"

    @property
    def is_picture(self) -> bool:
        return self.media_type in PICTURE_TYPES

    def info(self) -> FileInfo:
        return FileInfo(self.id, self.name, self.media_type, self.size)

    def for_caller(self) -> dict[str, str]:
        return {"name": self.name, "media_type": self.media_type, "url": self.url}


class Aside(StoredRecord):
    """This is something that the hub itself says within a reply. It has marks of its own."""

    text: str = ""
    marks: Safe[Marks] = UNMARKED


def without_asides(reply: str, asides: Iterable[Aside]) -> str:
    for aside in asides:
        reply = reply.replace(aside.text, "").strip()
    return reply


class ExchangePart(MarkedPart):
    """For the caller and the conversation's next turns: what was said and done."""

    response: str = ""
    # Tells the caller why the response stops short.
    error: str = ""
    route_ms: Safe[float] = 0
    # Whether it was its agent's candidate that answered.
    candidate: Safe[bool] = Field(default=False, exclude_if=operator.not_)
    calls: Safe[list[CallRecord]] = []
    # The calls of earlier replies whose results the client has brought.
    results: Safe[list[CallRecord]] = Field(default=[], exclude_if=operator.not_)
    # Whether all that it did was take the asker's yes, and forward the call to their client.
    only_forwards: Safe[bool] = Field(default=False, exclude_if=operator.not_)
    # Whether the request was inferred, and the user has not said that they meant it.
    inferred: Safe[bool] = Field(default=False, exclude_if=operator.not_)
    # Whether an agent that may have side effects of its own was called.
    agent_acted: Safe[bool] = Field(default=False, exclude_if=operator.not_)
    # `Turn.state`, by agent.
    states: dict[str, Any] = {}
    reasoning: dict[str, Any] = Field(default={}, exclude_if=operator.not_)
    # Its share of a message that was split.
    text: str = Field(default="", exclude_if=operator.not_)
    asides: Safe[list[Aside]] = Field(default=[], exclude_if=operator.not_)
    files: Safe[list[FileRecord]] = Field(default=[], exclude_if=operator.not_)

    @property
    def may_have_acted(self) -> bool:
        """Whether answering the same message again could do something twice."""
        return self.agent_acted or any(call.acted or call.status == CallStatus.WAITING for call in self.calls)

    def with_agents_renamed(self, names: Mapping[str, str]) -> Self:
        """`names` gives each new name by the old one."""
        changes = {
            "intent": names.get(self.intent, self.intent),
            "agent": names.get(self.agent, self.agent),
            "states": {names.get(agent, agent): state for agent, state in self.states.items()},
            "calls": [call.with_agents_renamed(names) for call in self.calls],
            "marks": self.marks.with_agents_renamed(names),
            "asides": [Aside(text=each.text, marks=each.marks.with_agents_renamed(names)) for each in self.asides],
        }
        return self.model_copy(update=changes)

    def for_caller(self) -> dict[str, Any]:
        shown = self.model_dump(include={*PartSummary.model_fields, "response", "error", "route_ms"})
        return shown | {"candidate": self.candidate, "calls": [call.for_caller() for call in self.calls]}
