"""A message that no exchange has is stored as JSON, with its marks and without the bytes of its files."""

from typing import Any

from pydantic import TypeAdapter

from agents.base import Message, PastCall
from agents.files import FileInfo
from agents.marks import UNMARKED, Marks
from routing.files.uploads import Upload

_MARKS = TypeAdapter(Marks)


def message_as_json(message: Message) -> dict[str, Any]:
    described = {
        "role": message.role,
        "text": message.text,
        "agent": message.agent,
        "calls": [vars(call) for call in message.calls],
        "reasoning": dict(message.reasoning),
        "files": [_file_as_json(file) for file in message.attached],
        "marks": message.marks != UNMARKED and _MARKS.dump_python(message.marks),
        "is_hubs": not message.typed,
    }
    return {name: value for name, value in described.items() if value}


def message_from_json(described: dict[str, Any]) -> Message:
    return Message(
        described["role"],
        described.get("text", ""),
        described.get("agent", ""),
        tuple(PastCall(**call) for call in described.get("calls", ())),
        described.get("reasoning", {}),
        _MARKS.validate_python(described.get("marks", {})),
        attached=[FileInfo(*file) for file in described.get("files", ())],
        typed=not described.get("is_hubs"),
    )


def _file_as_json(file: FileInfo) -> list[Any]:
    """A file in a client's own history is not kept, and has a new id each time that it is sent."""
    return ["" if isinstance(file, Upload) else file.id, file.name, file.media_type, file.size]
