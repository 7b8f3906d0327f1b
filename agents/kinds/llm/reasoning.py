"""A model's reasoning: kept out of the answer, put together from its pieces, and given back as it came."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from agents.kinds.llm.wire import REASONING_FIELDS, Delta, Json

# For an assistant message that another model wrote, or whose reasoning was not kept.
PLACEHOLDER = "(not kept)"

_TAGS = ("<think>", "<thinking>", "<thought>")
# The members of a block of reasoning that are streamed in pieces.
_STREAMED = ("text", "summary", "thinking")


class ReasoningAssembler:
    def __init__(self) -> None:
        self._fields: Json = {}
        self.thinking_parts: list[Json] = []

    def add(self, delta: Delta) -> None:
        for name, piece in delta.reasoning.items():
            if isinstance(piece, list):
                _add_blocks(self._typed(name, []), piece)
            elif isinstance(piece, dict):
                self._typed(name, {}).update(piece)
            elif isinstance(piece, str):
                self._fields[name] = self._typed(name, "") + piece
        _add_blocks(self.thinking_parts, delta.thinking_parts)

    def fields(self) -> Json:
        """What goes back on the assistant's message. `reasoning` alone is a copy for display when there is more."""
        found = {name: value for name, value in self._fields.items() if value}
        if found.keys() & {"reasoning_details", "reasoning_content"}:
            found.pop("reasoning", None)
        return found

    def _typed(self, name: str, empty: Any) -> Any:
        if not isinstance(self._fields.get(name), type(empty)):
            self._fields[name] = empty
        return self._fields[name]


def _add_blocks(blocks: list[Json], pieces: Sequence[Any]) -> None:
    """A signature is for the whole text of its block, so the pieces of one block are joined again."""
    for piece in pieces:
        if not isinstance(piece, dict):
            continue
        if not blocks or not _continues(blocks[-1], piece):
            blocks.append(dict(piece))
            continue
        block = blocks[-1]
        for name, value in piece.items():
            if name in _STREAMED and isinstance(value, str) and isinstance(block.get(name), str):
                block[name] += value
            elif name in _STREAMED and isinstance(value, list) and isinstance(block.get(name), list):
                _add_blocks(block[name], value)
            elif value not in (None, ""):
                block[name] = value


def _continues(block: Json, piece: Json) -> bool:
    for name in ("type", "index", "id"):
        if None not in (block.get(name), piece.get(name)) and block[name] != piece[name]:
            return False
    if piece.get("data"):  # an encrypted block comes whole
        return False
    # A signature ends its block, though some servers send it first.
    is_signed = block.get("signature") and any(block.get(name) for name in _STREAMED)
    return not is_signed or piece.get("signature") == block["signature"] or not any(map(piece.get, _STREAMED))


class ThinkTagFilter:
    """Some servers leave the reasoning in the content, in a `<think>` block at its start."""

    def __init__(self) -> None:
        self._held = ""
        self._closing_tag = ""
        self._passing = False

    def answer_in(self, text: str) -> str:
        if self._passing:
            return text
        self._held += text
        if not self._closing_tag:
            start = self._held.lstrip()
            if any(tag.startswith(start) for tag in _TAGS):
                return ""  # too little to tell
            opening = next((tag for tag in _TAGS if start.startswith(tag)), "")
            if not opening:
                return self._release()
            self._closing_tag = opening.replace("<", "</")
        found = re.search(rf"{self._closing_tag}\s*(?=\S)", self._held)
        if found:
            self._held = self._held[found.end() :]
            return self._release()
        if self._closing_tag not in self._held:
            self._held = self._held[-len(self._closing_tag) :]
        return ""

    def rest(self) -> str:
        """What was held back for looking like the start of a tag."""
        return "" if self._passing or self._closing_tag or self._held.strip() in _TAGS else self._release()

    def _release(self) -> str:
        text, self._held = self._held, ""
        self._passing = True
        return text


def as_wanted(messages: Sequence[Json], *, fill: bool, drop: Collection[str]) -> Sequence[Json]:
    """With `fill`, every assistant message has `reasoning_content`. None has a field in `drop`."""
    if not (fill or drop):
        return messages
    adapted = []
    for message in messages:
        if fill and message["role"] == "assistant" and not message.get("reasoning_content"):
            message = message | {"reasoning_content": PLACEHOLDER}
        adapted.append({name: value for name, value in message.items() if name not in drop})
    return adapted


def is_missing_from(messages: Sequence[Json]) -> bool:
    return any(message["role"] == "assistant" and not message.get("reasoning_content") for message in messages)


def fields_in(messages: Sequence[Json]) -> list[str]:
    return [name for name in REASONING_FIELDS if any(name in message for message in messages)]
