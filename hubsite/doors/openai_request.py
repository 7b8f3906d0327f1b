"""Reads a chat completion request. docs/protocols.md has the table of what is passed on, ignored and refused."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from agents.base import Message
from routing.errors import Invalid
from routing.support.inputs import check_text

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


class ContentPart(BaseModel):
    type: str
    text: str = ""


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: list[ContentPart] | str | None = None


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
    stop: list[str] | str | None = None
    reasoning_effort: str | None = None
    response_format: dict[str, Any] | None = None


class CompletionRequest(Sampling):
    model_config = ConfigDict(extra="allow")

    model: str = "auto"
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: str | None = None

    def parameters(self) -> dict[str, Any]:
        return self.model_dump(include=set(Sampling.model_fields), exclude_none=True)

    def ignored(self) -> list[str]:
        """The other parameters. Raises for those that the caller would wrongly rely on."""
        extra = {name: value for name, value in (self.model_extra or {}).items() if value is not None}
        for name, harmless in _REFUSED.items():
            if name in extra and extra[name] not in harmless:
                raise Invalid(
                    f"{name}: this value is not supported. Agents answer once, in text, with their own tools."
                )
        return [name for name in extra if name not in _REFUSED and name.isascii() and name.isidentifier()][:20]

    def conversation(self) -> tuple[str, list[Message], str]:
        """The system messages, the history and the message to answer."""
        instructions, said = [], list[Message]()
        for index, turn in enumerate(self.messages):
            text = _text(index, turn)
            if turn.role in ("system", "developer"):
                instructions.append(text)
            elif turn.role == "user" or (turn.role == "assistant" and text):
                said.append(Message("user" if turn.role == "user" else "assistant", text))
        if not said or said[-1].role != "user" or self.messages[-1].role in ("tool", "function"):
            raise Invalid("messages: the last one must be from the user")
        return "\n\n".join(instructions), said[:-1], said[-1].text


def _text(index: int, turn: ChatMessage) -> str:
    parts = (
        turn.content
        if isinstance(turn.content, list)
        else [ContentPart.model_construct(type="text", text=turn.content or "")]
    )
    for part in parts:
        check_text(f"messages[{index}]", part.type + part.text)
        if part.type not in ("text", "refusal"):
            raise Invalid(
                f'messages[{index}]: content of type "{part.type[:40]}" is not supported. The hub takes text.'
            )
    return "\n".join(part.text for part in parts)
