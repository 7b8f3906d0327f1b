"""The parts of a chat completion that the hub reads. A stream's chunks and a whole reply share one shape."""

from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, Field

Count = Annotated[int | None, Field(ge=0, lt=10**8)]


class FunctionFragment(BaseModel):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class CallFragment(BaseModel):
    index: int | None = None
    id: str | None = None
    function: FunctionFragment = FunctionFragment()


class Delta(BaseModel):
    tool_calls: list[CallFragment] | None = None
    content: str | None = None
    refusal: str | None = None


class Choice(BaseModel):
    delta: Delta | None = Field(None, validation_alias=AliasChoices("delta", "message"))
    finish_reason: str | None = None
    error: Any = None


class WireUsage(BaseModel):
    prompt_tokens: Count = None
    completion_tokens: Count = None
    cost: float | None = Field(None, ge=0, allow_inf_nan=False)


class Chunk(BaseModel):
    choices: list[Choice] | None = None
    usage: WireUsage | None = None
    error: Any = None
