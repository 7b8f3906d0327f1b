"""The ways in which a turn can end without an answer."""

from enum import StrEnum


class Refusal(Exception):
    """Declines a turn. The caller reads the message, no stand-in is tried and the breaker ignores it."""

    def __init__(self, message: str = "I can't help with that.", *, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class ProviderRefusal(Refusal):
    """A provider's error that reads like moderation. Only a request of the hub's own can show whether it is."""

    def __init__(self, detail: str) -> None:
        super().__init__("The model declined to answer this message.", detail=detail)


class HandOver(Exception):
    """Passes the message to another agent, which answers in the same reply and keeps the conversation."""

    def __init__(self, agent: str) -> None:
        super().__init__(agent)
        self.agent = agent


class Fault(StrEnum):
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    CONNECTION = "connection"
    UPSTREAM = "upstream"
    RATE_LIMIT = "rate_limit"
    CREDENTIALS = "credentials"
    NO_CREDIT = "no_credit"
    BAD_REPLY = "bad_reply"
    CRASH = "crash"
    NOT_FOUND = "not_found"
    UNCONFIGURED = "unconfigured"
    TOO_LONG = "too_long"
    REJECTED = "rejected"  # the provider found fault with this one request
    UNUSABLE = "unusable_answer"  # the router model did not answer in the form that it was asked to
    DECLINED = "declined"  # a stand-in has nothing to offer
    TRUNCATED = "truncated"  # the model ran out of tokens
    TOOL_CUT_OFF = "tool_cut_off"  # a call may have had its effect, so the model must not try it again
    RUNAWAY = "runaway"  # the model would not stop calling tools
    OVERSIZED = "oversized"  # the reply passed a limit of the hub's
    BAD_ARGUMENTS = "bad_arguments"  # the gate refused a call's arguments, and the agent gave up
    BUSY = "busy"  # no thread came free for a plain function
    STUCK = "threads_stuck"  # every thread of a plain function is in a call that has not returned

    @property
    def counts(self) -> bool:
        """Whether this says anything about the agent's health. Nothing that a caller can cause does."""
        return self not in _BLAMELESS

    @property
    def is_ambiguous(self) -> bool:
        """Whether either the caller's message or the agent's set-up may be the cause."""
        return self in _AMBIGUOUS

    @property
    def is_permanent(self) -> bool:
        """Whether it lasts until an operator does something."""
        return self in (Fault.CREDENTIALS, Fault.NO_CREDIT, Fault.NOT_FOUND, Fault.STUCK)

    @property
    def may_have_acted(self) -> bool:
        """Whether any work on the request may have begun before it failed."""
        if self in (Fault.OVERSIZED, Fault.BAD_ARGUMENTS):
            return True
        return self.counts and self not in (
            Fault.STUCK,
            Fault.UNREACHABLE,
            Fault.NOT_FOUND,
            Fault.CREDENTIALS,
            Fault.NO_CREDIT,
            Fault.RATE_LIMIT,
        )


_AMBIGUOUS = {
    Fault.REJECTED,
    Fault.TOO_LONG,
    Fault.UNUSABLE,
    Fault.TRUNCATED,
    Fault.RUNAWAY,
    Fault.OVERSIZED,
    Fault.BAD_ARGUMENTS,
}
_BLAMELESS = {*_AMBIGUOUS, Fault.UNCONFIGURED, Fault.DECLINED, Fault.TOOL_CUT_OFF, Fault.BUSY}


class AgentError(Exception):
    """A failed attempt. The message may quote an upstream, so it is for the log and not for the caller."""

    def __init__(self, fault: Fault, message: str, *, retry_after: float = 0) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after

    @property
    def is_unanswered(self) -> bool:
        """Whether the other end may have taken the request, and never said what became of it."""
        return self.fault in (Fault.TIMEOUT, Fault.CONNECTION)


class EndedEarly(AgentError):
    """The other end closed the connection in the middle of its reply."""

    def __init__(self, message: str) -> None:
        super().__init__(Fault.BAD_REPLY, message)

    @property
    def is_unanswered(self) -> bool:
        return True


class Unconfigured(AgentError):
    """The agent needs a setting that the operator has not made."""

    def __init__(self, setting: str, message: str = "") -> None:
        super().__init__(Fault.UNCONFIGURED, message or f"{setting} is not set")
        self.setting = setting
