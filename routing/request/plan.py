"""A plan says what is to be done about a message. It is complete before any agent is called, and never changes."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agents.base import Message
from agents.client_tools import ClientTool
from agents.marks import UNMARKED, Marks
from routing.classify.intent import Intent, PreviousAgent
from routing.models import Approval, ToolCall
from routing.models.outcome import Outcome
from routing.models.records import Aside


@dataclass(frozen=True)
class Notice:
    """The hub answers with a notice in place of any agent."""

    text: str
    outcome: Outcome = Outcome.REFUSED
    # Whether it offers to send the message to another agent, for which its files have to be kept.
    invites_retry: bool = False


@dataclass(frozen=True)
class Answer:
    """The message says yes or no to a call that the last reply asked about."""

    approval: Approval
    is_yes: bool


@dataclass(frozen=True)
class PlannedPart:
    intent: Intent
    text: str
    marks: Marks
    # The id that the agent is called by, if that is one of its pattern's.
    agent_id: str = ""
    # For a request that was handed over: the agents that have had it, to none of which it may go back.
    came_from: frozenset[str] = frozenset()
    # For a consultation: whether a model wrote the question, which it may have done for an outsider.
    is_from_model: bool = False
    # A part has at most one of the rest. With none, its agent simply answers the text.
    notice: Notice | None = None
    answer: Answer | None = None
    withdraws: Sequence[Approval] = ()
    # The decided call after which its agent carries on.
    follows: Approval | None = None
    # Its agent's calls to the client's tools, each with the result that the request brings, masked.
    results: Sequence[ToolCall] = ()


@dataclass(frozen=True)
class Plan:
    # The marks of the message as a whole.
    marks: Marks = UNMARKED
    parts: Sequence[PlannedPart] = ()
    # The request's own, masked. So is the text of each part.
    message: str = ""
    instructions: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    client_tools: Sequence[ClientTool] = ()
    previous: PreviousAgent | None = None
    has_history: bool = False
    # What the hub says before the first agent does.
    opening: Sequence[Aside] = ()
    # The results that the opening tells of, and the same as messages for the agents.
    news: Sequence[Approval] = ()
    told: Sequence[Message] = ()
    # The calls that this message ends, so that no agent is told that they wait.
    settled: frozenset[uuid.UUID] = frozenset()

    @property
    def is_refused(self) -> bool:
        notice = self.parts[0].notice if self.parts else None
        return bool(notice and notice.outcome is Outcome.REFUSED)

    @property
    def invites_retry(self) -> bool:
        return any(part.notice and part.notice.invites_retry for part in self.parts)

    def answered_by(self, notice: Notice) -> "Plan":
        """Return the plan in which the hub answers, and nothing else is done."""
        return replace(self, parts=[replace(self.parts[0], notice=notice, answer=None, withdraws=())])
