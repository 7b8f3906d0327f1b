"""This reads a chat completion, in chunks or whole."""

from dataclasses import dataclass, field
from typing import Any

from agents.errors import ProviderRefusal
from agents.kinds.llm.errors import interpret
from agents.kinds.llm.transcript import FunctionCall, Json, Reasoning, Text, Written
from agents.kinds.llm.wires.base import Delta, NotAReply, ReplyReader
from agents.kinds.llm.wires.chat.fragments import CallAssembler
from agents.kinds.llm.wires.chat.reasoning import REASONING_FIELDS, ReasoningAssembler, ThinkTagFilter
from agents.support.json_values import as_objects, as_text, member
from agents.usage import as_tokens

_OUT_OF_TOKENS = ("length", "max_tokens", "model_length")
_BROKE_OFF = ("error", "insufficient_system_resource")


class ChatReader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._calls = CallAssembler()
        self._reasoning = ReasoningAssembler()
        self._think_tags = ThinkTagFilter()
        # The content as it came, and the answer within it.
        self._written: list[str] = []
        self._answer: list[str] = []
        self._has_content = False
        self._has_counted_reasoning = False

    def read_event(self, event: Json) -> Delta | None:
        return self._read(event, ("delta", "message"))

    def read_whole(self, body: Json) -> Delta | None:
        delta = self._read(body, ("message", "delta"))
        if not (delta or self.stop_reason):
            raise NotAReply
        return delta

    def end(self) -> Delta:
        rest = self._think_tags.rest()  # it was held back for looking like the start of a tag
        written, answer = "".join(self._written), "".join([*self._answer, rest])
        calls = [FunctionCall(each.id, each.name, each.args(), each.signature) for each in self._calls.calls()]
        reasoning = self._reasoning.for_calls() if calls else self._reasoning.for_answer()
        parts: list[Written] = [Reasoning(reasoning)] if reasoning else []
        if calls and len(written.strip()) > len(answer):  # its reasoning is in the text
            parts.append(Text(answer, {"as_written": written}))
        elif answer:
            parts.append(Text(answer))
        return Delta(rest, shows_reasoning=self._has_counted_reasoning, parts=[*parts, *calls])

    def _read(self, chunk: Json, members: tuple[str, str]) -> Delta | None:
        """Some servers send both `members`, and only the first of them holds the news."""
        choices = chunk.get("choices") or [None]
        if not isinstance(choices, list):
            raise NotAReply
        choice = choices[0] if isinstance(choices[0], dict) else {}
        self._read_usage(chunk.get("usage") or member(chunk.get("x_groq"), "usage") or choice.get("usage"))
        error = chunk.get("error") or choice.get("error")
        if error:
            raise interpret(error)
        if choice.get("finish_reason"):
            self._read_finish_reason(as_text(choice["finish_reason"]).lower())
        for name in members:
            message = choice.get(name)
            if isinstance(message, dict):
                is_repeat = name == "message" and self._has_content  # a stream may end with all of it again
                return None if is_repeat else self._read_message(message, is_whole=name == "message")
        return None

    def _read_usage(self, report: Any) -> None:
        if isinstance(report, dict):
            self._take_usage(report)
            if as_tokens(member(report.get("completion_tokens_details"), "reasoning_tokens")):
                self._has_counted_reasoning = True

    def _read_finish_reason(self, reason: str) -> None:
        if reason in ("", "null", "none"):
            return
        self.stop_reason = reason
        self.is_out_of_tokens = reason in _OUT_OF_TOKENS
        if reason in _BROKE_OFF:
            raise interpret(f"the model stopped with finish_reason: {reason}")
        if reason == "content_filter":
            raise ProviderRefusal("finish_reason: content_filter")

    def _read_message(self, message: Json, *, is_whole: bool) -> Delta:
        text = message.get("content")
        if isinstance(text, str) and len(message) == 1:  # as nearly all are
            delta = Delta()
        else:
            content = _Content.of(message)
            text = content.text
            delta = self._read_all_but_text(message, content, is_whole=is_whole)
        delta.text = self._think_tags.answer_in(text)
        if is_whole:  # a chat template may have opened the block itself
            delta.text = delta.text.rpartition("\n</think>\n")[2].lstrip("\n")
        if text:
            delta.has_content = True
            delta.unshown += text[len(delta.text) :]
        self._written.append(text)
        self._answer.append(delta.text)
        self._has_content = self._has_content or delta.has_content
        return delta

    def _read_all_but_text(self, message: Json, content: "_Content", *, is_whole: bool) -> Delta:
        if content.refusal:
            raise ProviderRefusal(content.refusal)
        calls = message.get("tool_calls")
        fragments = as_objects(calls if isinstance(calls, list) else [calls] if calls else [])
        for fragment in fragments:
            self._calls.add(fragment, whole=is_whole)
        reasoning = {name: message[name] for name in REASONING_FIELDS if message.get(name) is not None}
        self._reasoning.add(reasoning, content.thinking_parts)
        unshown = [str(reasoning.get("reasoning_content") or reasoning.get("reasoning") or "")]
        unshown += [str(fragment.get("function", "")) for fragment in fragments]
        return Delta(
            unshown="".join(unshown),
            has_content=bool(fragments or content.images),
            shows_reasoning=bool(content.thinking_parts) or any(reasoning.values()),
            images=content.images,
        )


@dataclass
class _Content:
    text: str = ""
    refusal: str = ""
    thinking_parts: list[Json] = field(default_factory=list)
    images: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, message: Json) -> "_Content":
        given = message.get("content") or []
        parts = given if isinstance(given, list) else [given]
        content = cls(refusal=as_text(message.get("refusal")))
        for part in parts:
            content._add(part)
        urls = [member(each.get("image_url"), "url") for each in as_objects(parts) + as_objects(message.get("images"))]
        content.images = [url for url in urls if as_text(url).startswith("data:")]
        return content

    def _add(self, part: Any) -> None:
        kind = str(member(part, "type") or "text")
        if isinstance(part, str):
            self.text += part
        elif "thinking" in kind or "reasoning" in kind or member(part, "thought") is True:
            self.thinking_parts.append(part)
        elif kind in ("text", "output_text"):
            self.text += as_text(member(part, "text"))
        elif kind == "refusal":
            self.refusal += str(part.get("refusal") or "refused")
