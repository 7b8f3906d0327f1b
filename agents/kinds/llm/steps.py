"""One message from the model within a turn: read from its deltas, and written out again for the next request."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from agents.base import PastCall
from agents.kinds.llm.fragments import CallAssembler, RequestedCall
from agents.kinds.llm.reasoning import ReasoningAssembler, ThinkTagFilter
from agents.kinds.llm.tool_calls import OfferedTools
from agents.kinds.llm.wire import Delta, Json
from agents.support.text import jsonable


class CallSignature(BaseModel):
    """What a model must get back with one of its calls."""

    id: str
    fields: Json = {}


class ModelStep(BaseModel):
    """An assistant message, less its calls' arguments and results."""

    content: Any = None
    reasoning: Json = {}
    calls: list[CallSignature] = []
    has_reasoning: bool = False

    def note_call(self, call: RequestedCall) -> None:
        self.calls.append(CallSignature(id=call.id, fields=call.signature))
        self.has_reasoning = self.has_reasoning or bool(call.signature)

    def messages(self, calls: Sequence[PastCall], offered: OfferedTools) -> list[Json]:
        """The assistant's calls, each followed by its result. Providers refuse a history that lacks one."""
        signatures = self.calls or [CallSignature(id=call.id) for call in calls]
        requests, results = [], []
        for call, signature in zip(calls, signatures, strict=True):
            arguments = json.dumps(jsonable(call.args) if isinstance(call.args, dict) else {})
            function = {"name": offered.function_for(call.tool), "arguments": arguments}
            requests.append({"id": signature.id, "type": "function", "function": function, **signature.fields})
            results.append({"role": "tool", "tool_call_id": signature.id, "content": call.result})
        return [{"role": "assistant", "content": self.content, **self.reasoning, "tool_calls": requests}, *results]


class StepReader:
    def __init__(self, number: int) -> None:
        self._number = number
        self._content: list[str] = []
        self._calls = CallAssembler()
        self._reasoning = ReasoningAssembler()
        self._think_tags = ThinkTagFilter()
        self._answer_chars = 0

    def read(self, delta: Delta) -> str:
        """The part of the answer that is in `delta`."""
        for fragment in delta.tool_calls:
            self._calls.add(fragment, whole=delta.whole)
        if delta.reasoning or delta.thinking_parts:
            self._reasoning.add(delta)
        self._content.append(delta.text)
        answer = self._think_tags.answer_in(delta.text)
        if delta.whole:  # a chat template may have opened the block itself
            answer = answer.rpartition("\n</think>\n")[2].lstrip("\n")
        self._answer_chars += len(answer)
        return answer

    def rest(self) -> str:
        return self._think_tags.rest()

    def calls(self) -> list[RequestedCall]:
        """Each has an id of its own, even if the server gave none or the same to all."""
        calls: list[RequestedCall] = []
        for position, call in enumerate(self._calls.calls()):
            if not call.id or any(call.id == earlier.id for earlier in calls):
                call = replace(call, id=f"call{self._number:02}{position:03}")
            calls.append(call)
        return calls

    def step(self) -> ModelStep:
        text = "".join(self._content)
        content: Any = text or None
        if self._reasoning.thinking_parts:
            content = [*self._reasoning.thinking_parts, *([{"type": "text", "text": text}] if text else [])]
        reasoning = self._reasoning.fields()
        in_content = bool(self._reasoning.thinking_parts) or len(text.strip()) > self._answer_chars
        return ModelStep(content=content, reasoning=reasoning, has_reasoning=bool(reasoning) or in_content)
