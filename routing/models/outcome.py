from enum import StrEnum


class Outcome(StrEnum):
    ANSWERED = "answered"
    REROUTED = "rerouted"  # a stand-in answered
    HANDED_OVER = "handed_over"  # only of a part: the next part answers in its place
    UNMATCHED = "unmatched"  # no agent fits
    UNCONFIGURED = "unconfigured"  # it needs a model and none is set
    UNAVAILABLE = "unavailable"  # the whole chain is down
    REFUSED = "refused"
    AWAITING_APPROVAL = "awaiting_approval"
    FAILED = "failed"  # cut off mid-reply
    CANCELLED = "cancelled"
    LIMITED = "limited"


FAILURES = (Outcome.UNAVAILABLE, Outcome.FAILED)
