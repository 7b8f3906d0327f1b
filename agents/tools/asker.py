"""Who the running tool call is for. The gate sets it in the call's own task."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Asker:
    # The caller's id, which tells apart two keys' users of the same name.
    id: str
    # What `{user}` stands for.
    name: str


current_asker: ContextVar[Asker | None] = ContextVar("current_asker", default=None)
