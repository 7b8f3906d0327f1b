"""A transcript is all that a model is given. It is the same for every wire."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from agents.files import File

Json = dict[str, Any]


@dataclass(frozen=True)
class Text:
    text: str
    # What the model that wrote it must get back with it.
    signature: Json = field(default_factory=dict)
    # Whether later requests will lack it, so that it is not worth caching.
    passing: bool = False
    type: Literal["text"] = "text"


@dataclass(frozen=True)
class Reasoning:
    """Only the wire that read it can make sense of `data`, and only the model that wrote it gets it back."""

    data: Json
    type: Literal["reasoning"] = "reasoning"


@dataclass(frozen=True)
class FunctionCall:
    id: str
    name: str = ""
    # Broken JSON stays text, for the gate to refuse and record.
    args: Any = None
    signature: Json = field(default_factory=dict)
    type: Literal["call"] = "call"


@dataclass(frozen=True)
class FunctionResult:
    call_id: str
    text: str


# What a model writes, and what it may be given besides.
Written = Text | Reasoning | FunctionCall
Part = Written | FunctionResult | File


@dataclass(frozen=True)
class ModelMessage:
    """The results of a message's calls follow it at once, in one message with the role `tool`."""

    role: Literal["user", "assistant", "tool"]
    parts: Sequence[Part]


@dataclass(frozen=True)
class Function:
    """This is a tool as a model is offered it."""

    name: str
    description: str
    schema: Json
    strict: bool = False


@dataclass(frozen=True)
class Transcript:
    system: str
    messages: Sequence[ModelMessage]
    tools: Sequence[Function] = ()

    @classmethod
    def question(cls, system: str, text: str, *files: File) -> "Transcript":
        """Return the transcript for a question that no conversation follows."""
        return cls(system, [ModelMessage("user", [Text(text, passing=True), *files])])

    @property
    def files(self) -> list[File]:
        return [part for message in self.messages for part in message.parts if isinstance(part, File)]
