"""This reads a message, in events or whole."""

from dataclasses import dataclass
from typing import Any

from agents.errors import AgentError, Fault, ProviderRefusal
from agents.kinds.llm.errors import interpret_typed
from agents.kinds.llm.transcript import FunctionCall, Json, Reasoning, Text, Written
from agents.kinds.llm.wires.base import Delta, NotAReply, ReplyReader, check_call_size, parse_args
from agents.support.json_values import as_object, as_objects, as_text, member

_OUT_OF_TOKENS = ("max_tokens", "model_context_window_exceeded")
_REASONING_BLOCKS = ("thinking", "redacted_thinking")
# For each type of delta: its member, which is added to the block's member of the same name.
_ADDS_TO = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}


@dataclass
class _Block:
    index: Any
    fields: Json
    # A call's arguments, if they are streamed.
    arguments: str = ""

    @property
    def type(self) -> str:
        return as_text(self.fields.get("type"))


class MessagesReader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[_Block] = []

    def read_event(self, event: Json) -> Delta | None:
        kind = event.get("type")
        if kind == "content_block_delta":
            return self._add_to_block(event.get("index"), as_object(event.get("delta")))
        if kind == "content_block_start":
            return self._begin([as_object(event.get("content_block"))], event.get("index"))
        if kind == "message_start":
            return self._read_message(as_object(event.get("message")))
        if kind == "message_delta":
            self._take_usage(event.get("usage"))
            self._read_stop_reason(as_text(member(event.get("delta"), "stop_reason")))
        elif kind == "message_stop":
            self.has_signed_off = True
        elif event.get("error"):
            raise interpret_typed(event)
        return None

    def read_whole(self, body: Json) -> Delta | None:
        if body.get("error"):
            raise interpret_typed(body)
        if not isinstance(body.get("content"), list):
            raise NotAReply
        return self._read_message(body)

    def end(self) -> Delta:
        parts: list[Written] = []
        for block in self._blocks:
            fields = block.fields
            if block.type in _REASONING_BLOCKS:
                parts.append(Reasoning(fields))
            elif block.type == "tool_use":
                args = parse_args(block.arguments) if block.arguments.strip() else fields.get("input") or {}
                parts.append(FunctionCall(as_text(fields.get("id")), as_text(fields.get("name")), args))
            elif block.type == "text":
                last = parts[-1] if parts else None
                if isinstance(last, Text):  # each citation cuts the text in two
                    parts[-1] = Text(last.text + as_text(fields.get("text")))
                else:
                    parts.append(Text(as_text(fields.get("text"))))
        return Delta(parts=parts)

    def _read_message(self, message: Json) -> Delta | None:
        self._take_usage(message.get("usage"))
        self._read_stop_reason(as_text(message.get("stop_reason")))
        blocks = as_objects(message.get("content"))
        return self._begin(blocks, None) if blocks else None

    def _read_stop_reason(self, reason: str) -> None:
        self.stop_reason = reason or self.stop_reason
        self.is_out_of_tokens = self.stop_reason in _OUT_OF_TOKENS
        if reason == "refusal":
            raise ProviderRefusal("stop_reason: refusal")
        if reason == "schema_enforcement_failed":
            raise AgentError(Fault.REJECTED, "the model's reply did not fit its schema")

    def _begin(self, given: list[Json], index: Any) -> Delta:
        blocks = [_Block(index, fields) for fields in given]
        self._blocks += blocks
        check_call_size(sum(block.type == "tool_use" for block in self._blocks), "")
        text = "".join(as_text(block.fields.get("text")) for block in blocks if block.type == "text")
        return Delta(
            text,
            has_content=bool(text) or any(block.type == "tool_use" for block in blocks),
            shows_reasoning=any(block.type in _REASONING_BLOCKS for block in blocks),
        )

    def _add_to_block(self, index: Any, delta: Json) -> Delta:
        kind = as_text(delta.get("type"))
        block = next((each for each in reversed(self._blocks) if index in (None, each.index)), None)
        if kind == "text_delta" and not (block and block.type == "text"):  # some servers never begin it
            block = _Block(index, {"type": "text"})
            self._blocks.append(block)
        if block and kind == "input_json_delta" and block.type == "tool_use":
            piece = as_text(delta.get("partial_json"))
            block.arguments += piece
            check_call_size(0, block.arguments)
            return Delta(unshown=piece, has_content=True)
        if not (block and kind in _ADDS_TO):
            return Delta()
        name = _ADDS_TO[kind]
        piece = as_text(delta.get(name))
        block.fields[name] = as_text(block.fields.get(name)) + piece
        if name == "text":
            return Delta(piece, has_content=bool(piece))
        return Delta(unshown=piece if name == "thinking" else "", shows_reasoning=True)
