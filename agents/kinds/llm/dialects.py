"""What the hub has found out about each model, so that it is not refused the same thing on every request."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from agents.support import resources

# An alias may lead to another model at any time.
REMEMBER_SECONDS = 3600


@dataclass(frozen=True)
class ReasoningNeeds:
    """This is how a server of chat completions wants a model's reasoning back."""

    # Whether every assistant message must have `reasoning_content`.
    on_every_message: bool = False
    # The fields that it sends and does not take back.
    refused_fields: frozenset[str] = frozenset()


@dataclass
class Dialect:
    expires: float
    reasons: bool = False
    needs: ReasoningNeeds = field(default_factory=ReasoningNeeds)
    refused_files: set[Hashable] = field(default_factory=set)
    # Whether it takes a valid value of a parameter, by `RequestParameters.question`.
    takes: dict[str, bool] = field(default_factory=dict)


class Dialects:
    def __init__(self) -> None:
        self._known: dict[tuple[str, str, str], Dialect] = {}

    def of(self, base_url: str, api: str, model: str) -> Dialect:
        now = time.monotonic()
        dialect = self._known.get((base_url, api, model))
        if dialect is None or dialect.expires < now:
            dialect = self._known[base_url, api, model] = Dialect(expires=now + REMEMBER_SECONDS)
        return dialect


def dialect_of(base_url: str, api: str, model: str) -> Dialect:
    return resources.cache(Dialects).of(base_url, api, model)
