"""This writes a transcript as a request for a chat completion."""

import json
from collections.abc import Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from agents.files import File
from agents.kinds.llm.dialects import ReasoningNeeds
from agents.kinds.llm.errors import ProviderError
from agents.kinds.llm.parameters import TOKEN_LIMITS
from agents.kinds.llm.transcript import Function, FunctionCall, FunctionResult, Json, Part, Reasoning, Text, Transcript
from agents.kinds.llm.wires.base import Wire, alternating, data_url, plain_args
from agents.kinds.llm.wires.caching import CACHE_CONTROL, cache_points, is_claude, marked
from agents.kinds.llm.wires.chat.reasoning import REASONING_FIELDS
from agents.kinds.llm.wires.chat.reply import ChatReader

# For an assistant message that another model wrote, or whose reasoning was not kept.
PLACEHOLDER = "(not kept)"


class ChatWire(Wire):
    reader = ChatReader
    spellings = MappingProxyType(dict.fromkeys(TOKEN_LIMITS, TOKEN_LIMITS))
    respells_limit = True
    always_wants_reasoning = False

    def defaults(self, model: str) -> Json:
        return {"stream_options": {"include_usage": True}} | (CACHE_CONTROL if is_claude(model) else {})

    def body(self, transcript: Transcript, parameters: Json, needs: ReasoningNeeds) -> Json:
        mark = parameters.pop("cache_control", None)
        body = parameters | {"messages": _messages(transcript, needs, mark)}
        if transcript.tools:
            body["tools"] = [_tool(function) for function in transcript.tools]
        return body

    def adapt_reasoning(
        self, transcript: Transcript, needs: ReasoningNeeds, error: ProviderError
    ) -> ReasoningNeeds | None:
        """An error that names a field of reasoning either misses it on some message, or does not take it at all."""
        sent = [message for message in _messages(transcript, needs, None) if message["role"] == "assistant"]
        is_missing = any(not message.get("reasoning_content") for message in sent)
        was_tried = needs.on_every_message or "reasoning_content" in needs.refused_fields
        if is_missing and not was_tried and error.position_of("reasoning_content") is not None:
            return replace(needs, on_every_message=True)
        for name in REASONING_FIELDS:
            if any(name in message for message in sent) and error.position_of(name) is not None:
                return replace(needs, refused_fields=needs.refused_fields | {name})
        return None


def _messages(transcript: Transcript, needs: ReasoningNeeds, mark: Json | None) -> list[Json]:
    """With a `mark`, content is always a list, so that a message stays the same when the mark moves on."""

    def content(blocks: list[Json]) -> str | list[Json]:
        is_plain = not mark and all(block["type"] == "text" for block in blocks)
        return "\n\n".join(block["text"] for block in blocks) if is_plain else blocks

    written: list[Json] = []
    if transcript.system:
        written.append({"role": "system", "content": content([marked(_text(transcript.system), mark)])})
    messages = alternating(transcript.messages)  # many chat templates insist on that
    points = cache_points(messages) if mark else set()
    for index, message in enumerate(messages):
        if message.role == "assistant":
            written.append(_assistant_message(message.parts, needs))
            continue
        blocks = []
        for at, part in enumerate(message.parts):
            block = marked(_block(part), mark if (index, at) in points else None)
            if isinstance(part, FunctionResult):
                written.append({"role": "tool", "tool_call_id": part.call_id, "content": content([block])})
            else:
                blocks.append(block)
        if blocks:
            written.append({"role": "user", "content": content(blocks)})
    return written


def _assistant_message(parts: Sequence[Part], needs: ReasoningNeeds) -> Json:
    fields: Json = {}
    for part in parts:
        if isinstance(part, Reasoning):
            fields |= part.data
    text = "\n\n".join(part.signature.get("as_written", part.text) for part in parts if isinstance(part, Text))
    content: Any = text or None
    thinking_parts = fields.pop("content", None)
    if thinking_parts:
        content = [*thinking_parts, _text(text)] if text else thinking_parts
    if needs.on_every_message:
        fields.setdefault("reasoning_content", PLACEHOLDER)
    message = {"role": "assistant", "content": content}
    message |= {name: value for name, value in fields.items() if name not in needs.refused_fields}
    calls = [_call(part) for part in parts if isinstance(part, FunctionCall)]
    return message | {"tool_calls": calls} if calls else message


def _block(part: Part) -> Json:
    if not isinstance(part, File):
        assert isinstance(part, Text | FunctionResult)
        return _text(part.text)
    if part.media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": data_url(part)}}
    return {"type": "file", "file": {"filename": part.name, "file_data": data_url(part)}}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _call(call: FunctionCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(plain_args(call))}
    return {"id": call.id, "type": "function", "function": function, **call.signature}


def _tool(function: Function) -> Json:
    described: Json = {"name": function.name, "description": function.description, "parameters": function.schema}
    if function.strict:
        described["strict"] = True
    return {"type": "function", "function": described}
