"""Who the running tool call is for. The gate sets it in the call's own task."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from agents.base import Caller


@dataclass(frozen=True)
class Asker:
    # The caller's id, which tells apart two keys' users of the same name.
    id: str
    # What `{user}` stands for.
    name: str
    # These two are looked up only for a tool that needs them. The person is the user who holds their connections.
    caller: Caller | None = field(default=None, compare=False)
    person: int | None = None


current_asker: ContextVar[Asker | None] = ContextVar("current_asker", default=None)
