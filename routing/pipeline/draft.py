"""A decision while it is being made. It has parts, and a part has attempts."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from agents.base import ApprovalResult, Message, TurnReport
from agents.support.telemetry import Timeline
from routing.classify.intent import Intent, PreviousAgent, RouterCall
from routing.classify.router_model import ROUTER
from routing.conversations.privacy import without_asides
from routing.files.store import FileOwner
from routing.models import ToolCall
from routing.models.outcome import FAILURES, Outcome
from routing.models.records import (
    Aside,
    AttemptRecord,
    DecisionPart,
    ExchangePart,
    FileRecord,
    PartSummary,
    RouteRecord,
    UsageRecord,
)
from routing.models.states import CallStatus
from routing.pipeline.request import HubRequest
from routing.support.ids import new_id

PART_SEPARATOR = "\n\n"


@dataclass
class PartDraft:
    intent: Intent
    text: str
    route_ms: float
    agent: str = ""
    outcome: Outcome = Outcome.CANCELLED
    pieces: list[str] = field(default_factory=list)
    # Tells the caller why a reply stops short.
    error: str = ""
    retry_after: int = 0
    attempts: list[AttemptRecord] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    # `Turn.state` as each attempt left it, by agent.
    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    # That of the latest attempt.
    report: TurnReport = field(default_factory=TurnReport)
    # Whether an agent with side effects of its own may have been reached.
    agent_acted: bool = False
    # The id that the chosen agent is called by, if that is one of its pattern's.
    agent_id: str = ""
    # Set when the agent carries on after one of its calls was decided.
    approval: ApprovalResult | None = None
    route: RouteRecord | None = None
    # Set when the hub answers this part itself.
    notice: str = ""
    # The private agents that it was for, or that had a turn at it.
    private_to: frozenset[str] = frozenset()
    asides: list[Aside] = field(default_factory=list)
    # Those that the reply brings.
    files: list[FileRecord] = field(default_factory=list)

    @property
    def response(self) -> str:
        return "".join(self.pieces)

    @property
    def waiting_calls(self) -> list[ToolCall]:
        return [call for call in self.calls if call.status == CallStatus.WAITING]

    @property
    def approvals(self) -> list[str]:
        return list(dict.fromkeys(str(call.approval_id) for call in self.waiting_calls))

    @property
    def is_inferred(self) -> bool:
        """After a waiting call has been decided, its request counts as meant only if the call has run."""
        if self.approval and self.route:
            return self.route.inferred and self.approval.status != CallStatus.SUCCEEDED
        return self.intent.inferred

    def summary_fields(self) -> dict[str, Any]:
        """The fields of a `PartSummary`."""
        return {
            "intent": self.intent.agent,
            "agent": self.agent,
            "confidence": round(self.intent.confidence, 4),
            "stage": self.intent.stage.value,
            "outcome": self.outcome.value,
        }

    def for_exchange(self) -> ExchangePart:
        return ExchangePart(
            **self.summary_fields(),
            response=self.response,
            error=self.error,
            route_ms=self.route_ms,
            calls=[call.as_record() for call in self.calls],
            inferred=self.is_inferred,
            agent_acted=self.agent_acted,
            states=self.states,
            reasoning=self.report.reasoning,
            text=self.intent.text,
            private_to=sorted(self.private_to),
            asides=self.asides,
            files=self.files,
        )

    def for_decision(self) -> DecisionPart:
        return DecisionPart(
            **self.summary_fields() | self.intent.for_staff(), attempts=self.attempts, private=bool(self.private_to)
        )


@dataclass
class DecisionDraft:
    request: HubRequest
    conversation: str
    trace_id: str
    timeline: Timeline
    previous: PreviousAgent | None = None
    id: uuid.UUID = field(default_factory=new_id)
    began: datetime = field(default_factory=timezone.now)
    parts: list[PartDraft] = field(default_factory=list)
    router_call: RouterCall = field(default_factory=RouterCall)
    router_usage: UsageRecord = field(default_factory=UsageRecord)
    first_text_ms: float | None = None
    # Of the configuration that serves it.
    revision: int | None = None
    # Whether its text may be stored.
    logged: bool = True
    # What the hub says before the first agent does.
    preface: str = ""
    # What the hub is about to say of private calls. The part that says it takes it over.
    asides: list[Aside] = field(default_factory=list)
    # The agents that are private.
    private: frozenset[str] = frozenset()
    # How a request ended that never got as far as having parts, and why.
    early_outcome: Outcome = Outcome.CANCELLED
    early_reason: str = ""
    # Those of the message, once they are kept.
    sent_files: list[FileRecord] = field(default_factory=list)
    # Whether its message has been stored ahead of the reply.
    is_announced: bool = False
    # For the turn after an approval: the limit that keeps its agent from carrying on.
    over_limit: str = ""

    @property
    def outcome(self) -> Outcome:
        return self.parts[0].outcome if self.parts else self.early_outcome

    @property
    def response(self) -> str:
        return PART_SEPARATOR.join(part.response for part in self.parts if part.pieces)

    @property
    def returned_files(self) -> list[FileRecord]:
        return [file for part in self.parts for file in part.files]

    @property
    def file_owner(self) -> FileOwner:
        return FileOwner(self.request.access.caller.id, self.conversation, self.logged)

    @property
    def may_have_acted(self) -> bool:
        """Whether sending the same request again could do something twice."""
        calls = [call for part in self.parts for call in part.calls]
        waits = any(part.approvals for part in self.parts)
        return waits or any(call.acted for call in calls) or any(part.agent_acted for part in self.parts)

    @property
    def ran_nothing(self) -> bool:
        """Whether it ended with nothing said by an agent and nothing done, so that it can simply be sent again."""
        if self.may_have_acted:
            return False
        unanswered = (Outcome.UNAVAILABLE, Outcome.UNCONFIGURED, Outcome.LIMITED)
        return all(part.outcome in unanswered or not (part.attempts or part.pieces) for part in self.parts)

    @property
    def has_failed(self) -> bool:
        return self.outcome in FAILURES or any(part.outcome in FAILURES for part in self.parts)

    @property
    def is_private(self) -> bool:
        return any(part.private_to or part.asides for part in self.parts)

    @property
    def meant_for(self) -> set[str]:
        return {agent for part in self.parts for agent in (part.intent.agent, part.intent.best)}

    @property
    def ignored_parameters(self) -> list[str]:
        return [name for part in self.parts for name in part.report.ignored]

    def divide(self, intents: list[Intent]) -> None:
        request = self.request
        carried_over = frozenset(request.route.private_to if request.route else ())
        self.parts = [
            PartDraft(
                intent,
                intent.text or request.message,
                self.timeline.ms(),
                agent_id=request.agent,
                approval=request.approval,
                route=request.route,
                files=list(request.returned_files),
                private_to=carried_over | self._private_mark(intent),
            )
            for intent in intents
        ]

    def _private_mark(self, intent: Intent) -> frozenset[str]:
        """A message that was nearly for a private agent stays between that one and whoever answered it."""
        if intent.best in self.private:
            return frozenset({intent.best, intent.agent})
        return frozenset()

    def said_before(self, part: PartDraft) -> Iterator[Message]:
        """A later part of a message sees the earlier ones as history."""
        for earlier in self.parts:
            if earlier is part:
                return
            yield Message("user", earlier.text, private_to=earlier.private_to)
            if earlier.pieces:
                reply = without_asides(earlier.response, earlier.asides)
                yield Message("assistant", reply, earlier.agent, private_to=earlier.private_to)

    def say_first(self, *paragraphs: str) -> None:
        self.preface = PART_SEPARATOR.join(filter(None, [self.preface, *paragraphs]))

    def refuse(self, notice: str, outcome: Outcome = Outcome.REFUSED) -> None:
        """The hub answers in place of any agent."""
        del self.parts[1:]
        self.parts[0].notice = notice
        self.parts[0].outcome = outcome

    def end_early(self, outcome: Outcome, reason: str) -> None:
        self.early_outcome = outcome
        self.early_reason = reason

    def fail(self, notice: str) -> None:
        """End whatever was unfinished, when the hub itself fails or stops."""
        self.end_early(Outcome.FAILED, notice)
        for part in self.parts:
            if part.outcome is Outcome.CANCELLED:
                part.outcome = Outcome.FAILED
                part.error = notice

    def usage(self) -> UsageRecord:
        return UsageRecord.total(self.usage_by_agent().values())

    def usage_by_agent(self) -> dict[str, UsageRecord]:
        used = {ROUTER: self.router_usage}
        for part in self.parts:
            for attempt in part.attempts:
                earlier = used.get(attempt.agent)
                used[attempt.agent] = UsageRecord.total([earlier, attempt.usage]) if earlier else attempt.usage
        return used

    def summary_fields(self) -> dict[str, Any]:
        if self.parts:
            return self.parts[0].summary_fields()
        return PartSummary(outcome=self.outcome.value).model_dump()

    def for_caller(self) -> dict[str, Any]:
        return {
            "decision": str(self.id),
            "conversation": self.conversation,
            **self.summary_fields(),
            "response": self.response,
            "error": next((part.error for part in self.parts if part.error), ""),
            "parts": [part.for_exchange().for_caller() for part in self.parts],
            "files": [file.for_caller() for file in self.returned_files],
            "approvals": [pk for part in self.parts for pk in part.approvals],
            "trace_id": self.trace_id,
        }
