"""A model's reasoning: kept out of the answer, put together from its pieces, and given back as it came."""

import re
from collections.abc import Sequence
from typing import Any

from agents.kinds.llm.transcript import Json

# The members of a message in which providers put a model's reasoning.
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "extra_content")

_TAGS = ("<think>", "<thinking>", "<thought>")
# The members of a block of reasoning that are streamed in pieces.
_STREAMED = ("text", "summary", "thinking")


class ReasoningAssembler:
    def __init__(self) -> None:
        self._fields: Json = {}
        self._thinking_parts: list[Json] = []

    def add(self, fields: Json, thinking_parts: Sequence[Json]) -> None:
        """Add the pieces that came in a message's fields, and among the parts of its content."""
        for name, piece in fields.items():
            if isinstance(piece, list):
                _add_blocks(self._typed(name, []), piece)
            elif isinstance(piece, dict):
                self._typed(name, {}).update(piece)
            elif isinstance(piece, str):
                self._fields[name] = self._typed(name, "") + piece
        _add_blocks(self._thinking_parts, thinking_parts)

    def for_calls(self) -> Json:
        """Return what goes back with a message's calls. `reasoning` is only a copy for display when there is more."""
        found = {name: value for name, value in {**self._fields, "content": self._thinking_parts}.items() if value}
        if found.keys() & {"reasoning_details", "reasoning_content"}:
            found.pop("reasoning", None)
        return found

    def for_answer(self) -> Json:
        """Return what goes back with an answer, which only DeepSeek asks for."""
        text = self._fields.get("reasoning_content")
        return {"reasoning_content": str(text)} if text else {}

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
