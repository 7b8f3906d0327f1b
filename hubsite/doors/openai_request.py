"""Reads a chat completion request. docs/protocols.md has the table of what is passed on, ignored and refused."""

from functools import cached_property
from itertools import dropwhile, takewhile
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from hubsite.doors.openai_common import fit_for_header
from hubsite.doors.openai_content import ContentPart
from hubsite.doors.openai_tools import ToolFields
from hubsite.doors.openai_transcript import SentConversation, Transcript
from routing.errors import Invalid

# Each parameter that the hub cannot honour, and the values that ask for nothing.
_REFUSED: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "audio": (),
    "modalities": (["text"],),
    "function_call": ("auto", "none"),
}

Number = Annotated[float | None, Field(allow_inf_nan=False)]

MAX_MESSAGES = 1000
MAX_PARTS = 10_000
SYSTEM_ROLES = ("system", "developer")


class CalledFunction(BaseModel):
    name: str = ""
    arguments: str | None = None


class SentCall(BaseModel):
    id: str = ""
    function: CalledFunction = CalledFunction()


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[list[ContentPart], Field(fail_fast=True)] | str | None = None
    tool_calls: Annotated[list[SentCall], Field(fail_fast=True)] | None = None
    tool_call_id: str | None = None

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


class CompletionRequest(Sampling, ToolFields):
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
        kept = _newest(messages) if len(messages) > MAX_MESSAGES else messages
        lists = [each.get(name) for each in kept if isinstance(each, dict) for name in ("content", "tool_calls")]
        if sum(len(each) for each in lists if isinstance(each, list)) > MAX_PARTS:
            raise ValueError(f"have more than {MAX_PARTS:,} content parts and calls in all")
        return kept

    def parameters(self) -> dict[str, Any]:
        """Return the sampling parameters that were given. `model_dump` would copy a large schema on the event loop."""
        values = {name: getattr(self, name) for name in Sampling.model_fields}
        return {name: value for name, value in values.items() if value is not None}

    def ignored(self) -> list[str]:
        """Return the other parameters, and raise for those that the caller would wrongly rely on."""
        extra = {name: value for name, value in (self.model_extra or {}).items() if value is not None}
        for name, harmless in _REFUSED.items():
            if name in extra and extra[name] not in harmless:
                raise Invalid(f"{name}: this value is not supported. Agents answer once, in text or by calling tools.")
        return fit_for_header(name for name in extra if name not in _REFUSED)

    def file_chars(self) -> int:
        return sum(len(part.encoded_file) for message in self.messages for part in message.parts)

    def take_conversation(self, *, remembered: bool) -> SentConversation:
        """This empties `messages`, whose files are then in memory no longer."""
        messages, self.messages = self.messages, []
        if messages[-1].role == "function":
            raise Invalid('messages: the role "function" is not supported. Use tools, and the role "tool".')
        transcript = Transcript("messages", remembered=remembered)
        for index, message in enumerate(messages):
            where = f"messages[{index}]"
            if message.role in SYSTEM_ROLES:
                transcript.add_instructions(where, message.parts)
            elif message.role == "user":
                transcript.add_user(where, message.parts)
            elif message.role == "tool":
                transcript.add_result(where, message.tool_call_id or "", message.parts)
            elif message.role == "assistant":
                transcript.add_assistant(where, message.parts)
                for number, call in enumerate(message.tool_calls or []):
                    arguments = call.function.arguments or ""
                    transcript.add_call(f"{where}.tool_calls[{number}]", call.id, call.function.name, arguments)
        return transcript.finish()


def _newest(messages: list[Any]) -> list[Any]:
    """Cut a long history, leaving no result without its call, and no run of calls without the user's request."""
    older = messages[:-MAX_MESSAGES]
    kept = list(takewhile(lambda each: _role_of(each) in SYSTEM_ROLES, older[:MAX_MESSAGES]))
    newest = list(dropwhile(lambda each: _role_of(each) == "tool", messages[-MAX_MESSAGES:]))
    if not any(_role_of(each) == "user" for each in newest):
        kept += [each for each in older if _role_of(each) == "user"][-1:]
    return kept + newest


def _role_of(message: Any) -> Any:
    return message.get("role") if isinstance(message, dict) else None
