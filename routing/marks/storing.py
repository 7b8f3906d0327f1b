"""This module applies the `logged` mark to rows, files, spans, the log and learning. `Snapshot.logging_of` sets it."""

import copy
from typing import TypeVar

from agents.marks import Marks
from routing.models import ToolCall
from routing.models.redaction import Redactable
from routing.models.states import CallStatus

Row = TypeVar("Row", bound=Redactable)


def may_store(marks: Marks) -> bool:
    return marks.logged


def may_learn_from(marks: Marks) -> bool:
    """Return whether a message may become an example, which staff read and which shapes everybody's routing."""
    return marks.logged and marks.audience is None


def stored_text(text: str, marks: Marks) -> str:
    return text if marks.logged else ""


def stored_row(row: Row, marks: Marks) -> Row:
    """Return the row to save, which for unlogged text is a copy with only its safe fields."""
    if marks.logged:
        return row
    blanked = copy.copy(row)
    blanked.withhold_text()
    return blanked


def stored_call(call: ToolCall, *, waits: bool) -> ToolCall:
    """Return the call to save.

    One that `waits` or has waited keeps its arguments and result even if it is unlogged: whoever decides must see the
    first, and the asker fetches the second.
    """
    stored = copy.copy(call)
    stored.detail = stored_text(call.detail, call.marks)
    if call.joined:
        stored.status = CallStatus.JOINED
    return stored if waits else stored_row(stored, call.marks)
