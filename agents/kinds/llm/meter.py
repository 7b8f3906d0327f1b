"""Counts what one request to a model uses. A provider reports that at the end, which a stopped stream never sees."""

import json

from agents.kinds.llm.wire import Chunk, Delta, Json
from agents.support.usage_reports import estimate_tokens, take_report
from agents.usage import CallUsage


class Meter:
    def __init__(self, body: Json) -> None:
        self._body = body
        self._reported = CallUsage()
        self._deltas: list[Delta] = []
        # Whether the provider has begun work that it will bill.
        self.began = False
        self.ended = False

    def read(self, chunk: Chunk) -> None:
        if chunk.usage:
            take_report(self._reported, chunk.usage)
        if chunk.delta:
            self._deltas.append(chunk.delta)
            self.began = True
        if chunk.finish_reason:
            self.ended = True

    def usage(self, *, was_cut_off: bool) -> CallUsage:
        reported = self._reported
        is_final = self.ended and not reported.is_empty
        if is_final or reported.cost or not self.began:
            return reported
        # A file's bytes say little of its tokens, and are left out.
        sent = json.dumps([self._body["messages"], self._body.get("tools", "")], ensure_ascii=False, default=repr)
        return CallUsage(
            input_tokens=reported.input_tokens or estimate_tokens(sent),
            output_tokens=max(reported.output_tokens, self._output_tokens()),
            estimated=True,
            stopped=was_cut_off,
        )

    def _output_tokens(self) -> int:
        pieces = []
        for delta in self._deltas:
            pieces.append(delta.text)
            pieces.append(str(delta.reasoning.get("reasoning_content") or delta.reasoning.get("reasoning") or ""))
            pieces += [str(call.get("function", "")) for call in delta.tool_calls]
        return estimate_tokens("".join(pieces))
