"""This reads a response, in events or whole. Each item is read from its deltas until the whole of it has come."""

import json
from dataclasses import dataclass, field
from typing import Any

from agents.errors import ProviderRefusal
from agents.kinds.llm.errors import interpret_typed
from agents.kinds.llm.transcript import FunctionCall, Json, Reasoning, Text, Written
from agents.kinds.llm.wires.base import Delta, NotAReply, ReplyReader, check_call_size, parse_args
from agents.support.json_values import as_object, as_objects, as_text, member

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done")
_REASONING_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


@dataclass
class _Item:
    type: str
    # Where the provider said that it is in the output.
    index: Any = None
    fields: Json = field(default_factory=dict)
    # A message's text, or a call's arguments.
    text: str = ""
    is_whole: bool = False


class ResponsesReader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[_Item] = []
        self._last_spoken: _Item | None = None

    def read_event(self, event: Json) -> Delta | None:
        kind = as_text(event.get("type"))
        if kind == "response.output_text.delta":
            return self._say(self._item_for("message", event), as_text(event.get("delta")))
        if kind == "response.function_call_arguments.delta":
            return self._add_arguments(self._item_for("function_call", event), as_text(event.get("delta")))
        if kind in _REASONING_EVENTS:
            return Delta(unshown=as_text(event.get("delta")), shows_reasoning=True)
        if kind == "response.output_item.added":
            return self._begin(as_object(event.get("item")), event.get("output_index"))
        if kind == "response.output_item.done":
            fields = as_object(event.get("item"))
            return self._complete(self._item_for(str(fields.get("type")), event), fields)
        if kind in _LAST_EVENTS:
            self.has_signed_off = True
            return self._read_response(as_object(event.get("response")), kind.removeprefix("response."))
        if kind == "error" or (not kind and event.get("error")):
            raise interpret_typed(event)
        return None

    def read_whole(self, body: Json) -> Delta | None:
        if not (isinstance(body.get("output"), list) or body.get("error")):
            raise NotAReply
        return self._read_response(body, "completed")

    def end(self) -> Delta:
        return Delta(parts=[part for part in map(_as_part, self._items) if part])

    def _read_response(self, response: Json, status: str) -> Delta:
        self._take_usage(response.get("usage"))
        status = as_text(response.get("status")) or status
        reason = as_text(member(response.get("incomplete_details"), "reason"))
        self.stop_reason = reason or status
        if response.get("error") or status in ("failed", "cancelled"):
            raise interpret_typed(response.get("error") or f"the response has the status {status}")
        if reason == "content_filter":
            raise ProviderRefusal("incomplete: content_filter")
        self.is_out_of_tokens = status == "incomplete"
        deltas = self._catch_up(as_objects(response.get("output")))
        return Delta(
            "".join(delta.text for delta in deltas),
            has_content=any(delta.has_content for delta in deltas),
            shows_reasoning=any(delta.shows_reasoning for delta in deltas),
            images=[url for delta in deltas for url in delta.images],
        )

    def _catch_up(self, output: list[Json]) -> list[Delta]:
        """Read those of the items that the stream has not brought whole. Each type's are in the same order in both."""
        streamed: dict[str, list[_Item]] = {}
        for item in self._items:
            streamed.setdefault(item.type, []).append(item)
        deltas = []
        for fields in output:
            kind = str(fields.get("type"))
            item = streamed[kind].pop(0) if streamed.get(kind) else self._add(kind, None)
            if not item.is_whole:
                deltas.append(self._complete(item, fields))
        return deltas

    def _item_for(self, kind: str, event: Json) -> _Item:
        """Servers leave out an item's index, its id or its first event, and some change its id with each event."""
        item_id, index = event.get("item_id") or member(event.get("item"), "id"), event.get("output_index")
        alike = [item for item in reversed(self._items) if item.type == kind]
        for item in alike:
            if item_id and item.fields.get("id") == item_id:
                return item
        for item in alike:
            if not item.is_whole and index in (None, item.index):
                return item
        return self._add(kind, index)

    def _add(self, kind: str, index: Any) -> _Item:
        self._items.append(_Item(kind, index))
        check_call_size(sum(item.type == "function_call" for item in self._items), "")
        return self._items[-1]

    def _begin(self, fields: Json, index: Any) -> Delta:
        item = self._add(str(fields.get("type")), index)
        item.fields = fields
        return Delta(has_content=item.type == "function_call", shows_reasoning=item.type == "reasoning")

    def _complete(self, item: _Item, fields: Json) -> Delta:
        item.fields, item.is_whole = fields, True
        if item.type == "message":
            text = _text_of(fields)
            return self._say(item, text.removeprefix(item.text) if text.startswith(item.text) else "")
        if item.type == "function_call":
            arguments = fields.get("arguments")
            if arguments:
                item.text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            return self._add_arguments(item, "")
        if item.type == "image_generation_call" and as_text(fields.get("result")):
            url = f"data:image/{fields.get('output_format') or 'png'};base64,{fields['result']}"
            return Delta(has_content=True, images=[url])
        return Delta(shows_reasoning=item.type == "reasoning")

    def _say(self, item: _Item, text: str) -> Delta:
        if not text:
            return Delta()
        gap = "" if self._last_spoken is None or self._last_spoken is item else "\n\n"
        self._last_spoken = item
        item.text += text
        return Delta(gap + text, has_content=True)

    def _add_arguments(self, item: _Item, piece: str) -> Delta:
        item.text += piece
        check_call_size(0, item.text)
        return Delta(unshown=piece, has_content=True)


def _text_of(message: Json) -> str:
    content = message.get("content")
    parts = as_objects(content)
    for part in parts:
        if part.get("type") == "refusal":
            raise ProviderRefusal(as_text(part.get("refusal")) or "refused")
    texts = [as_text(part.get("text")) for part in parts if part.get("type") in ("output_text", "text")]
    return as_text(content) + "".join(texts)


def _as_part(item: _Item) -> Written | None:
    fields = item.fields
    signature = {name: fields[name] for name in ("id", "phase") if as_text(fields.get(name))}
    if item.type == "message" and item.text:
        return Text(item.text, signature)
    if item.type == "function_call":
        return FunctionCall(
            as_text(fields.get("call_id")), as_text(fields.get("name")), parse_args(item.text), signature
        )
    # With no content, it is only a reference to what the provider was told not to store.
    if item.type == "reasoning" and item.is_whole and (fields.get("encrypted_content") or fields.get("content")):
        return Reasoning(fields)
    return None
