"""Reads a chunk of a chat completion, or a whole one. Providers differ, so what is odd and not needed is ignored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.usage import as_tokens

Json = dict[str, Any]

# The members of a message in which providers put a model's reasoning.
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "extra_content")


class NotACompletion(Exception):
    pass


@dataclass(slots=True)
class Delta:
    """A piece of the model's message."""

    text: str = ""
    refusal: str = ""
    tool_calls: Sequence[Json] = ()
    # By field, as they came.
    reasoning: Json = field(default_factory=dict)
    # The parts of the content that are reasoning.
    thinking_parts: Sequence[Json] = ()
    # True for a whole message, whose tool calls are not fragments.
    whole: bool = False
    # The provider counted tokens of reasoning, which it need not show.
    reasoned_unseen: bool = False
    # Pictures that the model has made, as `data:` URLs.
    images: Sequence[str] = ()

    @property
    def has_content(self) -> bool:
        return bool(self.text or self.tool_calls or self.images)

    @property
    def shows_reasoning(self) -> bool:
        return self.reasoned_unseen or bool(self.thinking_parts) or any(self.reasoning.values())


@dataclass(slots=True)
class Chunk:
    delta: Delta | None = None
    finish_reason: str = ""
    usage: Json | None = None
    error: Any = None


def read_chunk(data: Json, *, streamed: bool) -> Chunk:
    chunk = Chunk()
    chunk.error = data.get("error")
    chunk.usage = _usage_in(data)
    choices = data.get("choices")
    if not choices:
        return chunk
    if not isinstance(choices, list):
        raise NotACompletion
    choice = choices[0]
    if not isinstance(choice, dict):
        return chunk
    chunk.error = chunk.error or choice.get("error")
    chunk.usage = chunk.usage or _usage_in(choice)
    finish_reason = choice.get("finish_reason")
    if isinstance(finish_reason, str) and finish_reason.lower() not in ("null", "none"):
        chunk.finish_reason = finish_reason.lower()
    # Some servers send both members, and only one of them holds the news.
    for member in ("delta", "message") if streamed else ("message", "delta"):
        message = choice.get(member)
        if isinstance(message, dict):
            chunk.delta = _read_delta(message)
            chunk.delta.whole = member == "message"
            break
    return chunk


def reasoning_tokens(reported: Json) -> int:
    return as_tokens(_member(reported.get("completion_tokens_details"), "reasoning_tokens"))


def _read_delta(message: Json) -> Delta:
    delta = Delta()
    content = message.get("content")
    if isinstance(content, str):
        delta.text = content
        if len(message) == 1:  # as nearly all are
            return delta
    elif content:
        _read_parts(content if isinstance(content, list) else [content], delta)
    if isinstance(message.get("images"), list):
        delta.images = [*delta.images, *_image_urls(message["images"])]
    if isinstance(message.get("refusal"), str):
        delta.refusal += message["refusal"]
    calls = message.get("tool_calls")
    if calls:
        delta.tool_calls = [call for call in (calls if isinstance(calls, list) else [calls]) if isinstance(call, dict)]
    for name in REASONING_FIELDS:
        if message.get(name) is not None:
            delta.reasoning[name] = message[name]
    return delta


def _read_parts(parts: list[Any], delta: Delta) -> None:
    thinking_parts = []
    for part in parts:
        kind = str(_member(part, "type") or "text")
        if isinstance(part, str):
            delta.text += part
        elif "thinking" in kind or "reasoning" in kind or _member(part, "thought") is True:
            thinking_parts.append(part)
        elif kind in ("text", "output_text") and isinstance(_member(part, "text"), str):
            delta.text += part["text"]
        elif kind == "refusal":
            delta.refusal += str(part.get("refusal") or "refused")
    delta.thinking_parts = thinking_parts
    delta.images = _image_urls(parts)


def _image_urls(parts: list[Any]) -> list[str]:
    urls = [_member(_member(part, "image_url"), "url") for part in parts]
    return [url for url in urls if isinstance(url, str) and url.startswith("data:")]


def _usage_in(data: Json) -> Json | None:
    if "usage" not in data and "x_groq" not in data:
        return None
    usage = data.get("usage") or _member(data.get("x_groq"), "usage")
    return usage if isinstance(usage, dict) else None


def _member(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None
