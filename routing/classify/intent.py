"""The router is asked a `RoutingQuery`, and answers with `Intent`s."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from agents.base import Message
from agents.config.spec import AgentSpec
from agents.kinds.llm.report import ModelCallReport
from agents.marks import UNMARKED, Marks
from agents.support import quoting
from agents.usage import Usage


class Stage(StrEnum):
    NAMED = "named"
    KEYWORD = "keyword"
    LOCAL = "local"
    FOLLOW_UP = "follow_up"
    LLM = "llm"
    # Its text points to no agent, and its files do.
    FILES = "files"
    # Another agent chose this one.
    HAND_OVER = "hand_over"
    CONSULT = "consult"


@dataclass(frozen=True)
class PreviousAgent:
    """This is the agent that the conversation is with."""

    agent: str
    asked: bool = False
    # Whether its last request was only inferred, or something else has been said since.
    in_doubt: bool = False
    # Whether its last reply asked for a yes, because that request was inferred.
    unconfirmed: bool = False
    # Whether the conversation was handed over to it. It then keeps that, even if it is not routed.
    was_handed: bool = False

    @classmethod
    def after(cls, agent: str, reply: str, *, in_doubt: bool = False, unconfirmed: bool = False) -> "PreviousAgent":
        return cls(agent, asked="?" in reply.rstrip().rpartition("\n")[2], in_doubt=in_doubt, unconfirmed=unconfirmed)


@dataclass(frozen=True)
class RouterQuestion:
    """This is what the router model was asked once, for the decision's transcript."""

    system: str
    text: str
    history: Sequence[Message]
    is_second_try: bool
    may_switch: bool
    report: ModelCallReport


@dataclass
class RouterCall:
    """This is filled in while the LLM router is asked, so that a cancelled request still accounts for it."""

    # As for an agent's attempt. Empty if the router was not needed.
    result: str = ""
    ms: float = 0
    usage: Usage = field(default_factory=Usage)
    # What the local stages had made of the message, and whether the answer found several requests in it.
    local: Sequence["Intent"] = ()
    found_parts: bool = False
    questions: list[RouterQuestion] = field(default_factory=list)


@dataclass(frozen=True)
class RoutingQuery:
    text: str
    # The agents that this message may be routed to, in order. `fallback` is always among them.
    agents: Mapping[str, AgentSpec]
    # Those that can change things in the world.
    acting: Collection[str] = ()
    named: str = ""
    previous: PreviousAgent | None = None
    history: Sequence[Message] = ()
    # The agents that have just asked for a yes, which this message is not.
    unconfirmed: Collection[str] = ()
    router_call: RouterCall = field(default_factory=RouterCall)
    # Whose message it is, and the marks of an error that may quote it.
    owner: str = ""
    marks: Marks = UNMARKED

    @property
    def usage(self) -> Usage:
        return self.router_call.usage

    @cached_property
    def passages(self) -> list[quoting.Passage]:
        return quoting.passages(self.text)

    @property
    def own_words(self) -> str:
        return quoting.own_words_in(self.passages)

    def is_switch_to(self, agent: str) -> bool:
        """Return whether the conversation is under way, and is not known to be with `agent`."""
        if self.previous:
            return self.previous.agent != agent or self.previous.in_doubt
        return bool(self.history)


@dataclass(frozen=True)
class Candidate:
    agent: str
    score: float
    # The agent's example that is most like the message.
    example: str = ""


@dataclass(frozen=True)
class Intent:
    agent: str
    # The chance that `best` is the right agent.
    confidence: float
    stage: Stage
    reason: str
    candidates: tuple[Candidate, ...] = ()
    # The top agent, when the hub abstained and `agent` is `fallback`.
    passed_over: str = ""
    # What an earlier stage would have chosen, if it was another agent.
    overruled: str = ""
    # This intent's share of a message that was split.
    text: str = ""
    # The words that were judged, when those are not the whole message.
    subject: str = ""
    # Whether it was the hub, and not the user, that put this request before this agent.
    inferred: bool = False
    # Whether the router model, which was shown the conversation, has said that the user is asking for it.
    vouched_for: bool = False
    # The agent that suits its text better, and does not accept its files.
    without_files: str = ""

    @property
    def best(self) -> str:
        return self.passed_over or self.agent

    def as_dict(self) -> dict[str, Any]:
        """Describe it for the caller, who may not read the examples: some were other people's messages."""
        return {
            "intent": self.agent,
            "confidence": round(self.confidence, 4),
            "stage": self.stage.value,
            "reason": self.reason,
            "candidates": [{"agent": each.agent, "score": round(each.score, 4)} for each in self.candidates],
        }

    def for_staff(self) -> dict[str, Any]:
        return self.as_dict() | {
            "examples": [candidate.example for candidate in self.candidates],
            "overruled": self.overruled,
            "subject": self.subject,
        }
