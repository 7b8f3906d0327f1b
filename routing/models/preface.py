"""A request to the Responses API may bring more than its message, and one that goes on from it needs that too."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Self

from agents.base import Message, PastCall
from agents.files import FileInfo
from agents.marks import UNMARKED, Marks
from routing.models.records import FileRecord
from routing.models.redaction import Safe, StoredRecord


class SentMessage(StoredRecord):
    """This is one message of a client's own history. Of its files, only the names are kept."""

    role: Safe[Literal["user", "assistant"]]
    text: str = ""
    # The fields of each `PastCall`.
    calls: list[dict[str, Any]] = []
    files: Safe[list[FileRecord]] = []
    marks: Safe[Marks] = UNMARKED

    @classmethod
    def of(cls, message: Message) -> Self:
        calls = [{"id": call.id, "tool": call.tool, "args": call.args, "result": call.result} for call in message.calls]
        files = [FileRecord.of(FileInfo("", file.name, file.media_type, file.size)) for file in message.attached]
        return cls(role=message.role, text=message.text, calls=calls, files=files, marks=message.marks)

    def as_message(self) -> Message:
        message = Message(self.role, self.text, calls=tuple(PastCall(**call) for call in self.calls), marks=self.marks)
        return replace(message, attached=[file.info() for file in self.files])


class Preface(StoredRecord):
    # The system messages of its input, or else of the response that it went on from.
    instructions: str = ""
    # If its exchange `restarts`, then what came before is the line of this decision, followed by this history.
    after: Safe[str] = ""
    history: list[SentMessage] = []
    # Whether its text was not to be stored, and is kept only in memory.
    is_withheld: Safe[bool] = False

    def with_agents_renamed(self, names: Mapping[str, str]) -> Self:
        history = [each.model_copy(update={"marks": each.marks.with_agents_renamed(names)}) for each in self.history]
        return self.model_copy(update={"history": history})
