"""Counts what one request to a model uses. A provider reports that at the end, which a stopped stream never sees."""

import json
from dataclasses import replace

from agents.kinds.llm.transcript import Json
from agents.kinds.llm.wires.base import Delta, ReplyReader
from agents.support.usage_reports import estimate_tokens
from agents.usage import CallUsage


class Meter:
    def __init__(self, body: Json, reader: ReplyReader) -> None:
        self._body = body
        self._reader = reader
        self._deltas: list[Delta] = []
        # Whether the provider has begun work that it will bill.
        self.began = False
        self.ended = False

    @property
    def has_content(self) -> bool:
        return any(delta.has_content for delta in self._deltas)

    def count(self, delta: Delta) -> None:
        self._deltas.append(delta)
        self.began = True

    def usage(self, *, was_cut_off: bool) -> CallUsage:
        reported = self._reader.usage
        is_final = (self.ended or self._reader.stop_reason) and not reported.is_empty
        if is_final or reported.cost or not self.began:
            return reported
        # A file's bytes say little of its tokens, and are left out.
        sent = json.dumps(self._body, ensure_ascii=False, default=repr)
        written = "".join(delta.text + delta.unshown for delta in self._deltas)
        return replace(
            reported,
            input_tokens=reported.input_tokens or estimate_tokens(sent),
            output_tokens=max(reported.output_tokens, estimate_tokens(written)),
            cost=None,
            estimated=True,
            stopped=was_cut_off,
        )
