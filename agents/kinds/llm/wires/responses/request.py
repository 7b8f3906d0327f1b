"""This writes a transcript as a request for a response. The provider is asked to store nothing."""

import json
from collections.abc import Iterator, Sequence
from types import MappingProxyType

from agents.config.apis import PROMPT_FIELDS
from agents.files import File
from agents.kinds.llm.dialects import ReasoningNeeds
from agents.kinds.llm.parameters import TOKEN_LIMITS, take_limit
from agents.kinds.llm.transcript import (
    Function,
    FunctionCall,
    FunctionResult,
    Json,
    ModelMessage,
    Part,
    Reasoning,
    Text,
    Transcript,
)
from agents.kinds.llm.wires.base import Wire, data_url, plain_args
from agents.kinds.llm.wires.caching import CACHE_CONTROL, is_claude
from agents.kinds.llm.wires.responses.reply import ResponsesReader
from agents.support.json_values import as_object, member

# OpenAI refuses a lower limit.
MIN_OUTPUT_TOKENS = 16


class ResponsesWire(Wire):
    reader = ResponsesReader
    lacks = frozenset(
        {
            "frequency_penalty",
            "presence_penalty",
            "logit_bias",
            "logprobs",
            "seed",
            "stop",
            "stream_options",
            *PROMPT_FIELDS,
        }
    )
    spellings = MappingProxyType(
        {
            **dict.fromkeys(TOKEN_LIMITS, ("max_output_tokens",)),
            "reasoning_effort": ("reasoning.effort",),
            "response_format": ("text.format", "response_format"),
        }
    )

    def defaults(self, model: str) -> Json:
        own = {"store": False, "include": ["reasoning.encrypted_content"]}
        return own | CACHE_CONTROL if is_claude(model) else own

    def body(self, transcript: Transcript, parameters: Json, needs: ReasoningNeeds) -> Json:
        body = _translated(parameters)
        if transcript.system:
            body["instructions"] = transcript.system
        body["input"] = [item for message in transcript.messages for item in _items(message)]
        if member(member(body.get("text"), "format"), "type") == "json_object":
            # OpenAI insists on the word "JSON", and does not look for it in the instructions.
            body["input"].insert(0, {"type": "message", "role": "system", "content": "Reply in JSON."})
        if transcript.tools:
            body["tools"] = [_tool(function) for function in transcript.tools]
        return body


def _translated(body: Json) -> Json:
    limit = take_limit(body)
    if limit:
        body["max_output_tokens"] = max(limit, MIN_OUTPUT_TOKENS)
    if "reasoning_effort" in body:
        body["reasoning"] = as_object(body.get("reasoning")) | {"effort": body.pop("reasoning_effort")}
    if "verbosity" in body:
        body["text"] = as_object(body.get("text")) | {"verbosity": body.pop("verbosity")}
    if "response_format" in body:
        body["text"] = as_object(body.get("text")) | {"format": _format(as_object(body.pop("response_format")))}
    chosen = member(member(body.get("tool_choice"), "function"), "name")
    if chosen:
        body["tool_choice"] = {"type": "function", "name": chosen}
    return body


def _format(response_format: Json) -> Json:
    """Chat completions are strict only if asked to be, and so a translated schema says which."""
    if response_format.get("type") != "json_schema":
        return response_format
    return {"type": "json_schema", "name": "reply", "strict": False} | as_object(response_format.get("json_schema"))


def _items(message: ModelMessage) -> Iterator[Json]:
    if message.role == "assistant":
        yield from _written_items(message.parts)
        return
    content = []
    for part in message.parts:
        if isinstance(part, FunctionResult):
            yield {"type": "function_call_output", "call_id": part.call_id, "output": part.text}
        elif isinstance(part, Text):
            content.append({"type": "input_text", "text": part.text})
        elif isinstance(part, File):
            content.append(_file(part))
    if content:
        yield {"type": "message", "role": "user", "content": content}


def _written_items(parts: Sequence[Part]) -> Iterator[Json]:
    """An item's id ties it to the reasoning before it. The provider refuses either of them without the other."""
    has_reasoning = any(isinstance(part, Reasoning) for part in parts)
    for part in parts:
        if isinstance(part, Reasoning):
            yield part.data
        elif isinstance(part, Text):
            yield _said(part, with_id=has_reasoning)
        elif isinstance(part, FunctionCall):
            arguments = json.dumps(plain_args(part))
            call = {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": arguments}
            yield call | part.signature if has_reasoning else call


def _said(part: Text, *, with_id: bool) -> Json:
    item: Json = {"type": "message", "role": "assistant", "content": part.text, **part.signature}
    if with_id and "id" in item:
        return item | {
            "status": "completed",
            "content": [{"type": "output_text", "text": part.text, "annotations": []}],
        }
    item.pop("id", None)
    return item


def _file(file: File) -> Json:
    if file.media_type.startswith("image/"):
        return {"type": "input_image", "image_url": data_url(file), "detail": "auto"}
    return {"type": "input_file", "filename": file.name, "file_data": data_url(file)}


def _tool(function: Function) -> Json:
    return {
        "type": "function",
        "name": function.name,
        "description": function.description,
        "parameters": function.schema,
        "strict": function.strict,
    }
