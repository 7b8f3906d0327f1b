"""What the hub has found out about each model, so that it is not refused the same thing on every request."""

import time
from dataclasses import dataclass, field

from agents.support import resources

# An alias may lead to another model at any time.
REMEMBER_SECONDS = 3600


@dataclass
class Dialect:
    expires: float
    reasons: bool = False
    # It wants `reasoning_content` on every assistant message.
    needs_reasoning: bool = False
    # Fields of reasoning that it sends and does not take back.
    refused_fields: set[str] = field(default_factory=set)
    # Whether it takes a valid value of a parameter, by `RequestParameters.question`.
    takes: dict[str, bool] = field(default_factory=dict)


class Dialects:
    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Dialect] = {}

    def of(self, base_url: str, model: str) -> Dialect:
        now = time.monotonic()
        dialect = self._known.get((base_url, model))
        if dialect is None or dialect.expires < now:
            dialect = self._known[base_url, model] = Dialect(expires=now + REMEMBER_SECONDS)
        return dialect


def dialect_of(base_url: str, model: str) -> Dialect:
    return resources.cache(Dialects).of(base_url, model)
