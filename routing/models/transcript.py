"""A decision's transcript says what each model was given, by references to what the log holds anyway."""

from typing import Any, TypeVar

from django.db import models
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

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


class _Compact(StoredRecord):
    """This is stored as a list of its values, since their names would take more room than they do.

    The order of its fields is therefore part of the stored form: add new ones at the end. Null stands for a default.
    """

    @model_serializer(mode="wrap")
    def _as_list(self, as_dict: SerializerFunctionWrapHandler) -> list[Any]:
        named = as_dict(self)
        values = [named.get(name) for name in type(self).model_fields]
        while values and values[-1] is None:
            values.pop()
        return values

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, stored: Any) -> Any:
        if not isinstance(stored, list):
            return stored
        return {name: value for name, value in zip(cls.model_fields, stored, strict=False) if value is not None}


class Stretch(_Compact):
    """These are some messages of a history: those of a run of stored exchanges, or else a list of `Content`s."""

    length: Safe[int]
    exchanges: Safe[tuple[int, int] | None] = _usually(None)
    # With neither, the messages were not to be stored.
    content: Safe[str] = _usually("")


class CallByModel(_Compact):
    """This is a call that a model asked for. If the gate has a row for it, that has its arguments and result."""

    id: str = ""
    name: str = ""
    row: Safe[str] = _usually("")
    args: Any = _usually(None)
    # None if the row has it. Empty if the model was given none, since its turn ended there.
    result: str | None = _usually(None)


class ModelCallRecord(_Compact):
    # The `Content` that has its `Setup`.
    setup: Safe[str] = ""
    ms: Safe[int] = 0
    tokens: Safe[tuple[int, int]] = (0, 0)
    reply: Quote = _usually("")
    # For the router model: where in `reply` the start of the decision's reason was cut out, and how many characters.
    reason: Safe[tuple[int, int] | None] = _usually(None)
    step: Safe[int] = _usually(1)
    calls: Safe[list[CallByModel]] = _usually([])
    error: Safe[str] = _usually("")
    dropped_messages: Safe[int] = _usually(0)
    unread_files: list[str] = _usually([])
    result_files: list[str] = _usually([])
    lacks_reasoning: Safe[bool] = _usually(False)


class TurnRecord(_Compact):
    """This is what one agent's model, or the router model, was given for one turn, with each call that it took."""

    agent: Safe[str]
    calls: Safe[list[ModelCallRecord]] = []
    message: Quote = _usually("")
    history: Safe[list[Stretch]] = _usually([])
    part: Safe[int] = _usually(0)
    is_consulted: Safe[bool] = _usually(False)
    is_candidate: Safe[bool] = _usually(False)
    # The positions in its history of the messages which it was not shown, since they were private.
    withheld: Safe[list[int]] = _usually([])
    is_typed: Safe[bool] = _usually(True)
    files: Safe[list[FileRecord]] = _usually([])
    # The `Content` that has the calls which were waiting.
    pending: Safe[str] = _usually("")
    marks: Safe[Marks] = _usually(UNMARKED)
    # None if that is just its part's stage and confidence.
    route: Safe[RouteRecord | None] = _usually(None)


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
