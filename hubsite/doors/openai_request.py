"""Reads a chat completion request. docs/protocols.md has the table of what is passed on, ignored and refused."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from agents.base import Message
from hubsite.doors.openai_content import ContentPart, EarlierFiles, files_of, text_alone, text_of
from routing.errors import Invalid

# Each parameter that the hub cannot honour, and the values that ask for nothing.
_REFUSED: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "audio": (),
    "modalities": (["text"],),
    "tool_choice": ("auto", "none"),
    "function_call": ("auto", "none"),
}

Number = Annotated[float | None, Field(allow_inf_nan=False)]

MAX_MESSAGES = 1000
MAX_PARTS = 10_000
_SYSTEM_ROLES = ("system", "developer")

CONTINUE = "Your last reply was cut short. Go on from exactly where it stopped, and repeat nothing of it."


@dataclass(frozen=True)
class SentConversation:
    # The system messages.
    instructions: str
    history: list[Message]
    message: Message
    # Whether it ended with a reply, of which the client wants more.
    continues: bool


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[list[ContentPart], Field(fail_fast=True)] | str | None = None

    @cached_property
    def parts(self) -> list[ContentPart]:
        if isinstance(self.content, list):
            return self.content
        return [ContentPart(type="text", text=self.content or "")]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Sampling(BaseModel):
    """What reaches `llm` agents."""

    temperature: Number = Field(default=None, ge=0, le=2)
    top_p: Number = Field(default=None, ge=0, le=1)
    frequency_penalty: Number = Field(default=None, ge=-2, le=2)
    presence_penalty: Number = Field(default=None, ge=-2, le=2)
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    seed: int | None = None
    stop: Annotated[list[str], Field(fail_fast=True)] | str | None = None
    reasoning_effort: str | None = None
    response_format: dict[str, Any] | None = None


class CompletionRequest(Sampling):
    model_config = ConfigDict(extra="allow")

    model: str = "auto"
    messages: list[ChatMessage] = Field(min_length=1, fail_fast=True)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: str | None = None

    @field_validator("messages", mode="before")
    @classmethod
    def _bound(cls, messages: Any) -> Any:
        """Of a longer history, only the system messages at its start and the newest messages are read."""
        if not isinstance(messages, list):
            return messages
        older, newest = messages[:-MAX_MESSAGES], messages[-MAX_MESSAGES:]
        kept = [*takewhile(_is_system_message, older[:MAX_MESSAGES]), *newest]
        contents = [each.get("content") for each in kept if isinstance(each, dict)]
        if sum(len(each) for each in contents if isinstance(each, list)) > MAX_PARTS:
            raise ValueError(f"have more than {MAX_PARTS:,} content parts in all")
        return kept

    def parameters(self) -> dict[str, Any]:
        """Not `model_dump`, which would copy a large schema on the event loop."""
        values = {name: getattr(self, name) for name in Sampling.model_fields}
        return {name: value for name, value in values.items() if value is not None}

    def ignored(self) -> list[str]:
        """The other parameters. Raises for those that the caller would wrongly rely on."""
        extra = {name: value for name, value in (self.model_extra or {}).items() if value is not None}
        for name, harmless in _REFUSED.items():
            if name in extra and extra[name] not in harmless:
                raise Invalid(
                    f"{name}: this value is not supported. Agents answer once, in text, with their own tools."
                )
        return list(
            islice((name for name in extra if name not in _REFUSED and name.isascii() and name.isidentifier()), 20)
        )

    def file_chars(self) -> int:
        return sum(len(part.encoded_file) for message in self.messages for part in message.parts)

    def take_conversation(self) -> SentConversation:
        """This empties `messages`, whose files are then in memory no longer."""
        messages, self.messages = self.messages, []
        instructions = []
        said = []
        for index, message in enumerate(messages):
            where = f"messages[{index}]"
            if message.role in _SYSTEM_ROLES:
                instructions.append(text_alone(where, message.parts))
            elif message.role == "user" or (message.role == "assistant" and text_of(where, message.parts)):
                said.append((where, message))
        if not any(message.role == "user" for _, message in said) or messages[-1].role in ("tool", "function"):
            raise Invalid("messages: the last one must be from the user, or a reply to continue")

        continues = said[-1][1].role == "assistant"
        last = Message("user", CONTINUE)
        if not continues:
            where, message = said.pop()
            last = Message("user", text_of(where, message.parts), attached=files_of(where, message.parts))
        earlier_files = EarlierFiles()
        newest_first = []
        for where, message in reversed(said):
            role: Literal["user", "assistant"] = "user" if message.role == "user" else "assistant"
            newest_first.append(Message(role, text_of(where, message.parts), attached=earlier_files.of(message.parts)))
        return SentConversation("\n\n".join(instructions), newest_first[::-1], last, continues)


def _is_system_message(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") in _SYSTEM_ROLES
