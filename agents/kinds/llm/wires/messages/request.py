"""This writes a transcript as a request for a message."""

from collections.abc import Sequence
from types import MappingProxyType

from agents.config.apis import PROMPT_FIELDS
from agents.files import PICTURE_TYPES, File
from agents.kinds.llm.dialects import ReasoningNeeds
from agents.kinds.llm.parameters import TOKEN_LIMITS, take_limit
from agents.kinds.llm.transcript import Function, FunctionCall, Json, ModelMessage, Part, Reasoning, Text, Transcript
from agents.kinds.llm.wires.base import Wire, alternating, plain_args
from agents.kinds.llm.wires.caching import CACHE_CONTROL, cache_points, marked
from agents.kinds.llm.wires.messages.reply import MessagesReader
from agents.kinds.llm.wires.messages.schemas import enforceable
from agents.net.payload import Base64
from agents.support.json_values import as_object, member

# A limit is required. The second is for a model that refuses the first.
MAX_TOKENS = 16_000
SMALL_MAX_TOKENS = 4096

_ONLY_JSON = "Reply with one JSON object, and nothing else."
_CHOICES = {"auto": "auto", "none": "none", "required": "any"}


class MessagesWire(Wire):
    reader = MessagesReader
    lacks = frozenset(
        {"temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "seed"}
        | {"store", "stream_options", "verbosity", *PROMPT_FIELDS}
    )
    spellings = MappingProxyType(
        {
            **dict.fromkeys(TOKEN_LIMITS, ("max_tokens",)),
            "reasoning_effort": ("output_config.effort", "effort parameter", "adaptive thinking", "thinking.type"),
            "response_format": ("output_config.format", "output format"),
            "stop": ("stop_sequences",),
        }
    )

    def defaults(self, model: str) -> Json:
        return {"max_tokens": MAX_TOKENS, **CACHE_CONTROL}

    def headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def carries(self, file: File) -> bool:
        return file.media_type in (*PICTURE_TYPES, "application/pdf")

    def body(self, transcript: Transcript, parameters: Json, needs: ReasoningNeeds) -> Json:
        mark = parameters.pop("cache_control", None)
        system = transcript.system
        if member(parameters.get("response_format"), "type") == "json_object":  # the API enforces only a schema
            system = f"{system}\n\n{_ONLY_JSON}".strip()
        body = _translated(parameters)
        if system.strip():
            body["system"] = [marked({"type": "text", "text": system}, mark)]
        body["messages"] = _messages(transcript.messages, mark)
        if transcript.tools:
            body["tools"] = [_tool(function) for function in transcript.tools]
        return body


def _translated(body: Json) -> Json:
    body["max_tokens"] = take_limit(body) or SMALL_MAX_TOKENS
    stop = body.pop("stop", None)
    if stop:
        body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if "user" in body:
        body["metadata"] = {"user_id": body.pop("user")}
    schema = member(member(body.pop("response_format", None), "json_schema"), "schema")
    if schema:
        _configure_output(body, format={"type": "json_schema", "schema": enforceable(schema)})
    _translate_tool_choice(body)
    _translate_effort(body)
    return body


def _translate_tool_choice(body: Json) -> None:
    choice = body.pop("tool_choice", None)
    chosen = member(member(choice, "function"), "name")
    if chosen:
        choice = {"type": "tool", "name": chosen}
    elif isinstance(choice, str):
        choice = {"type": _CHOICES.get(choice, choice)}
    if body.pop("parallel_tool_calls", True) is False and member(choice, "type") != "none":
        choice = {"type": "auto", **as_object(choice), "disable_parallel_tool_use": True}
    if choice:
        body["tool_choice"] = choice


def _translate_effort(body: Json) -> None:
    reasoning = as_object(body.pop("reasoning", None))  # as OpenRouter spells it
    effort = body.pop("reasoning_effort", None) or reasoning.get("effort")
    if effort == "none" or reasoning.get("enabled") is False:
        body["thinking"] = {"type": "disabled"}
        return
    if effort:
        _configure_output(body, effort="low" if effort == "minimal" else effort)
    if member(body.get("tool_choice"), "type") in ("any", "tool"):
        body.pop("thinking", None)  # a model that must call a tool may not think first
    elif reasoning.get("max_tokens"):
        body.setdefault("thinking", {"type": "enabled", "budget_tokens": reasoning["max_tokens"]})
    elif effort or reasoning:
        body.setdefault("thinking", {"type": "adaptive"})


def _configure_output(body: Json, **fields: object) -> None:
    body["output_config"] = as_object(body.get("output_config")) | fields


def _messages(transcribed: Sequence[ModelMessage], mark: Json | None) -> list[Json]:
    messages = alternating(transcribed)
    points = cache_points(messages)
    written: list[Json] = []
    for index, message in enumerate(messages):
        blocks = [
            marked(_block(part), mark if (index, at) in points else None) for at, part in enumerate(message.parts)
        ]
        role = "assistant" if message.role == "assistant" else "user"
        if written and written[-1]["role"] == role:  # the user's words, after the tools' results
            written[-1]["content"] += blocks
        else:
            written.append({"role": role, "content": blocks})
    return written


def _block(part: Part) -> Json:
    if isinstance(part, Reasoning):
        return part.data
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if isinstance(part, FunctionCall):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": plain_args(part)}
    if not isinstance(part, File):
        return {"type": "tool_result", "tool_use_id": part.call_id, "content": part.text}
    source = {"type": "base64", "media_type": part.media_type, "data": Base64(part.data)}
    if part.media_type in PICTURE_TYPES:
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, "title": part.name}


def _tool(function: Function) -> Json:
    """`strict` is not passed on, since this API enforces fewer keywords than the one that a client wrote it for."""
    schema = function.schema | {"type": "object"}
    return {"name": function.name, "description": function.description, "input_schema": schema}
