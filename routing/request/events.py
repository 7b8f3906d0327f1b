"""What happens to a request, in the order that a door sees it."""

from dataclasses import dataclass
from typing import Any

from routing.request.draft import DecisionDraft, PartDraft
from routing.support.rate import Quota


@dataclass(frozen=True)
class Admitted:
    """Always first. A request that is turned away raises `Rejected` instead."""

    draft: DecisionDraft
    quota: Quota | None


@dataclass(frozen=True)
class Routed:
    """A part of the message begins. The events up to the next `Routed` belong to it."""

    part: PartDraft


@dataclass(slots=True)  # there is one for each piece of a reply, and a frozen one is slower to make
class TextChunk:
    text: str
    agent: str


@dataclass(frozen=True)
class Progressed:
    """An agent says what it is doing. This is no part of the reply, and is not stored."""

    text: str
    agent: str


@dataclass(frozen=True)
class ToolUsed:
    """Comes when a call begins to run, and when it has ended, been refused or begun to wait for approval."""

    call: dict[str, Any]


@dataclass(frozen=True)
class Interrupted:
    """The reply stops short. Nothing is spliced on to it."""

    message: str


@dataclass(frozen=True)
class Done:
    """Last, and only once the decision is committed. A named agent that is down raises `Unavailable` instead."""

    draft: DecisionDraft


Event = Admitted | Routed | TextChunk | Progressed | ToolUsed | Interrupted | Done
