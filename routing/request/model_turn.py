"""A model's turn is noted while the request runs. Its decision's transcript is written from these notes."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.base import Message, PendingCall
from agents.kinds.llm.report import ModelCallReport
from agents.marks import Marks
from agents.runtime.registered import RegisteredAgent
from routing.models.records import RouteRecord
from routing.request.plan import Plan


@dataclass(frozen=True)
class ModelTurn:
    """All of its text is masked, whatever the model itself was sent."""

    agent: RegisteredAgent
    plan: Plan
    # With the messages that the agent may not see.
    history: Sequence[Message]
    message: Message
    pending: Sequence[PendingCall]
    marks: Marks
    route: RouteRecord
    # It grows as the calls are made.
    calls: Sequence[ModelCallReport]
