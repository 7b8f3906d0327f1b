"""A draft is a decision while it is being made. A page paints it, and it is logged however the request ends."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from agents.base import Message, TurnReport
from agents.client_tools import PREFIX, ClientCall
from agents.marks import UNLOGGED, Marks
from agents.support.telemetry import Timeline
from routing.classify.intent import Intent, RouterCall
from routing.classify.router_model import ROUTER
from routing.marks.masking import Secrets
from routing.models import Conversation, ToolCall
from routing.models.outcome import FAILURES, Outcome
from routing.models.records import (
    START_CHARS,
    WHOLE_CHARS,
    Aside,
    AttemptRecord,
    CallRecord,
    DecisionPart,
    ExchangePart,
    FileRecord,
    PartSummary,
    UsageRecord,
    results_for_history,
)
from routing.models.states import CallStatus
from routing.request.model_turn import ModelTurn
from routing.request.plan import Plan, PlannedPart
from routing.request.request import HubRequest
from routing.support.ids import new_id

PART_SEPARATOR = "\n\n"

_UNANSWERED = (Outcome.UNAVAILABLE, Outcome.UNCONFIGURED, Outcome.LIMITED)


@dataclass
class PartDraft:
    """This is what has become of a planned part so far."""

    planned: PlannedPart
    route_ms: float
    # The planned part's, joined with those of all that its agents have been given.
    marks: Marks
    # Whether the request was inferred, and the user has not said that they meant it.
    inferred: bool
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
    # What the latest attempt reported of itself.
    report: TurnReport = field(default_factory=TurnReport)
    # Whether it settled a waiting call, or reached an agent that may have side effects of its own.
    agent_acted: bool = False
    # What the hub said in it that has marks of its own.
    asides: list[Aside] = field(default_factory=list)
    # The files that the reply brings.
    files: list[FileRecord] = field(default_factory=list)
    # What its agent has last said that it is doing.
    progress: str = ""
    # The questions that its agents have put to others, each as a part of its own.
    consultations: list["PartDraft"] = field(default_factory=list)
    # The part that is to answer in its place.
    handed_to: PlannedPart | None = None
    model_turns: list[ModelTurn] = field(default_factory=list)

    @property
    def intent(self) -> Intent:
        return self.planned.intent

    @property
    def text(self) -> str:
        return self.planned.text

    @property
    def response(self) -> str:
        return "".join(self.pieces)

    @property
    def consulted(self) -> list[AttemptRecord]:
        return [attempt for each in self.consultations for attempt in each.attempts]

    @property
    def all_attempts(self) -> list[AttemptRecord]:
        return [*self.attempts, *self.consulted]

    @property
    def waiting_calls(self) -> list[ToolCall]:
        return [call for call in self.calls if call.status == CallStatus.WAITING]

    @property
    def forwarded_calls(self) -> list[ToolCall]:
        return [call for call in self.calls if call.status == CallStatus.FORWARDED]

    @property
    def approvals(self) -> list[str]:
        return list(dict.fromkeys(str(call.approval_id) for call in self.waiting_calls))

    @property
    def has_acted(self) -> bool:
        return self.agent_acted or any(call.acted for call in self.calls)

    @property
    def is_untouched(self) -> bool:
        """Return whether nothing has been said or done in it."""
        return not (self.pieces or self.has_acted or self.approvals or self.forwarded_calls)

    def summary_fields(self) -> dict[str, Any]:
        """Return where the part went and how that ended, as the API names those."""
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
            marks=self.marks,
            response=self.response,
            error=self.error,
            route_ms=self.route_ms,
            candidate=bool(self.attempts and self.attempts[-1].candidate),
            calls=self._call_records(),
            results=[call.as_record() for call in self.planned.results],
            only_forwards=bool(self.planned.answer and self.forwarded_calls and not self.attempts),
            inferred=self.inferred,
            agent_acted=self.agent_acted,
            states=self.states,
            reasoning=self.report.reasoning,
            text=self.intent.text,
            asides=self.asides,
            files=self.files,
        )

    def _call_records(self) -> list[CallRecord]:
        """An agent whose task has paused will need all that its tools returned."""
        records = [call.as_record() for call in self.calls]
        if not (self.waiting_calls or self.forwarded_calls):
            for record, result in zip(records, results_for_history([each.result for each in records]), strict=True):
                record.result = result
        return records

    def for_decision(self) -> DecisionPart:
        fields = self.summary_fields() | self.intent.for_staff()
        return DecisionPart(**fields, marks=self.marks, attempts=self.attempts, consulted=self.consulted)


@dataclass
class DecisionDraft:
    request: HubRequest
    # Until the message is routed, this has no parts, and the marks of a message that might be for any agent.
    plan: Plan
    # The number of the configuration that serves it.
    revision: int | None
    trace_id: str
    timeline: Timeline
    secrets: Secrets
    conversation: str = ""
    id: uuid.UUID = field(default_factory=new_id)
    began: datetime = field(default_factory=timezone.now)
    parts: list[PartDraft] = field(default_factory=list)
    router_call: RouterCall = field(default_factory=RouterCall)
    router_usage: UsageRecord = field(default_factory=UsageRecord)
    first_text_ms: float | None = None
    # How a request ended that never got as far as having parts, and why.
    early_outcome: Outcome = Outcome.CANCELLED
    early_reason: str = ""
    # The message's own files. One that was not kept has no id.
    sent_files: list[FileRecord] = field(default_factory=list)
    # The client's own history, marked and masked.
    sent_history: Sequence[Message] = ()
    # The lot of the conversation that this one branched off, so that both get the same version of an agent.
    lot: uuid.UUID | None = None

    @property
    def marks(self) -> Marks:
        """Return the marks of all that has been said, by the caller, the agents and the hub."""
        opening = [aside.marks for aside in self.plan.opening]
        marks = self.plan.marks.join(*opening, *(part.marks for part in self.parts))
        return marks.join(UNLOGGED) if self.secrets.failure else marks  # what cannot be masked cannot be stored

    @property
    def drawn_by(self) -> uuid.UUID:
        """Return the lot by which the conversation gets an agent's candidate, or does not."""
        return self.lot or Conversation.pk_for(self.request.access.caller, self.conversation)

    @property
    def answering_parts(self) -> list[PartDraft]:
        """Return one part for each request in the message, which after a hand-over is the last one that had it."""
        return [part for part in self.parts if part.outcome is not Outcome.HANDED_OVER]

    @property
    def outcome(self) -> Outcome:
        return self.answering_parts[0].outcome if self.parts else self.early_outcome

    @property
    def response(self) -> str:
        return PART_SEPARATOR.join(part.response for part in self.parts if part.pieces)

    @property
    def size(self) -> int:
        """Return about how many characters it has to store."""
        calls = sum(len(part.calls) for part in self.parts) * WHOLE_CHARS
        results = sum(len(result.text) for result in self.request.results)
        brought = len(self.request.instructions) + len(self.request.client_tools) * START_CHARS
        return len(self.request.message) + len(self.response) + calls + results + brought

    @property
    def returned_files(self) -> list[FileRecord]:
        return [file for part in self.parts for file in part.files]

    @property
    def client_calls(self) -> list[ClientCall]:
        """Return the calls with which the reply ends, for the client to run."""
        forwarded = [call for part in self.parts for call in part.forwarded_calls]
        return [
            ClientCall(
                call.id_for_client, call.tool.removeprefix(PREFIX), json.dumps(call.real_args, ensure_ascii=False)
            )
            for call in forwarded
        ]

    @property
    def may_have_acted(self) -> bool:
        """Return whether sending the same request again could do something twice."""
        return any(part.has_acted or part.approvals for part in self.parts)

    @property
    def ran_nothing(self) -> bool:
        """Return whether it ended with nothing said by an agent and nothing done, so that it can be sent again."""
        if self.may_have_acted:
            return False
        return all(part.outcome in _UNANSWERED or not (part.attempts or part.pieces) for part in self.parts)

    @property
    def has_failed(self) -> bool:
        """Return whether any part was left unanswered by an agent that is down, cut off or not set up."""
        outcomes = {self.outcome, *(part.outcome for part in self.parts)}
        return not outcomes.isdisjoint({*FAILURES, Outcome.UNCONFIGURED})

    @property
    def meant_for(self) -> set[str]:
        return {agent for part in self.parts for agent in (part.intent.agent, part.intent.best)}

    @property
    def ignored_parameters(self) -> list[str]:
        return [name for part in self.parts for name in part.report.ignored]

    def follow(self, plan: Plan) -> list[PartDraft]:
        """Take up the plan, and return a part for each of its own."""
        self.plan = plan
        self.parts = [self._part_for(each) for each in plan.parts]
        return list(self.parts)

    def add_after(self, part: PartDraft, planned: PlannedPart) -> PartDraft:
        """Add the part to which this one was handed over, and return it."""
        position = next(at for at, each in enumerate(self.parts) if each is part) + 1
        self.parts.insert(position, self._part_for(planned))
        return self.parts[position]

    def _part_for(self, planned: PlannedPart) -> PartDraft:
        return PartDraft(planned, self.timeline.ms(), planned.marks, planned.intent.inferred)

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
            for attempt in part.all_attempts:
                earlier = used.get(attempt.agent)
                used[attempt.agent] = UsageRecord.total([earlier, attempt.usage]) if earlier else attempt.usage
        return used

    def summary_fields(self) -> dict[str, Any]:
        if self.parts:
            answering = self.answering_parts[0]
            return self.parts[0].summary_fields() | {"agent": answering.agent, "outcome": answering.outcome.value}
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
