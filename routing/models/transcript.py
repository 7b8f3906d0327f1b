"""A decision's transcript says what each model was given, by references to what the log holds anyway."""

from typing import Any, TypeVar

from django.db import models
from pydantic import Field

from agents.marks import UNMARKED, Marks
from routing.models.records import FileRecord, RouteRecord
from routing.models.redaction import Safe, StoredRecord

T = TypeVar("T")

# A text, or where it starts and ends in the decision's own message or response.
Quote = str | tuple[int, int]


def _usually(default: T) -> T:
    """Declare a field that takes no room while it has this value."""
    field: T = Field(default=default, exclude_if=lambda value: value == default)
    return field


class Stretch(StoredRecord):
    """These are some messages of a history: those of a run of stored exchanges, or else a list of `Content`s."""

    length: Safe[int]
    exchanges: Safe[tuple[int, int] | None] = _usually(None)
    # With neither, the messages were not to be stored.
    content: Safe[str] = _usually("")


class CallByModel(StoredRecord):
    """This is a call that a model asked for. If the gate has a row for it, that has its arguments and result."""

    id: str = ""
    name: str = ""
    row: Safe[str] = _usually("")
    args: Any = _usually(None)
    # None if the row has it. Empty if the model was given none, since its turn ended there.
    result: str | None = _usually(None)


class ModelCallRecord(StoredRecord):
    # The `Content` that has its `Setup`.
    setup: Safe[str] = ""
    step: Safe[int] = _usually(1)
    ms: Safe[int] = 0
    tokens: Safe[tuple[int, int]] = (0, 0)
    reply: Quote = _usually("")
    calls: Safe[list[CallByModel]] = _usually([])
    error: Safe[str] = _usually("")
    dropped_messages: Safe[int] = _usually(0)
    unread_files: list[str] = _usually([])
    result_files: list[str] = _usually([])


class TurnRecord(StoredRecord):
    """This is what one agent's model, or the router model, was given for one turn, with each call that it took."""

    agent: Safe[str]
    part: Safe[int] = _usually(0)
    is_consulted: Safe[bool] = _usually(False)
    is_candidate: Safe[bool] = _usually(False)
    history: Safe[list[Stretch]] = _usually([])
    # The positions in that history of the messages which it was not shown, since they were private.
    withheld: Safe[list[int]] = _usually([])
    message: Quote = _usually("")
    is_typed: Safe[bool] = _usually(True)
    files: Safe[list[FileRecord]] = _usually([])
    # The `Content` that has the calls which were waiting.
    pending: Safe[str] = _usually("")
    marks: Safe[Marks] = _usually(UNMARKED)
    # None if that is just its part's stage and confidence.
    route: Safe[RouteRecord | None] = _usually(None)
    calls: Safe[list[ModelCallRecord]] = []


class Setup(StoredRecord):
    """This is what stays the same over many calls. Each field that is a text of any length names a `Content`."""

    provider: str
    api: str
    model: str
    # Whether its provider is one of hub.yaml's, and not the default one.
    has_own_provider: bool = False
    prompt: str = ""
    tools: str = ""
    parameters: str = ""
    # What the client brought.
    instructions: str = ""
    client_tools: str = ""
    offered_client_tools: str = ""
    client_parameters: str = ""
    accepts: list[str] = []
    unmasked: list[str] = []
    # The agents that were private.
    private: list[str] = []
    # For the router model: whether it was shown more of the conversation, for either reason.
    is_second_try: bool = False
    may_switch: bool = False


class Content(models.Model):
    """This is a JSON value that transcripts refer to by its digest, so that it is stored only once."""

    digest = models.CharField(max_length=20, primary_key=True)
    # The caller who sent it. Empty for what comes from the configuration, which is never pruned.
    owner = models.CharField(max_length=250, blank=True, db_index=True)
    used = models.DateTimeField(db_index=True, help_text="When a decision last referred to it, to within an hour.")
    value = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.digest
