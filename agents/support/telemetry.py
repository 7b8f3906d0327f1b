"""Spans, through OpenTelemetry's API alone. The GenAI names are still changing, so they stand only here."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

from opentelemetry import context, trace
from opentelemetry.trace import SpanKind, StatusCode

from agents.usage import CallUsage

OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
AGENT = "gen_ai.agent.name"
CONVERSATION = "gen_ai.conversation.id"
MODEL = "gen_ai.request.model"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
CACHED_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE_TOKENS = "gen_ai.usage.cache_creation.input_tokens"
TOOL = "gen_ai.tool.name"
TOOL_CALL = "gen_ai.tool.call.id"
ERROR = "error.type"
# These are set only if content is captured.
SYSTEM = "gen_ai.system_instructions"
INPUT = "gen_ai.input.messages"
OUTPUT = "gen_ai.output.messages"
TOOL_DEFINITIONS = "gen_ai.tool.definitions"
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"
# By the parameter's name in chat completions.
PARAMETERS = {
    "temperature": "gen_ai.request.temperature",
    "top_p": "gen_ai.request.top_p",
    "top_k": "gen_ai.request.top_k",
    "seed": "gen_ai.request.seed",
    "frequency_penalty": "gen_ai.request.frequency_penalty",
    "presence_penalty": "gen_ai.request.presence_penalty",
    "max_tokens": "gen_ai.request.max_tokens",
    "max_completion_tokens": "gen_ai.request.max_tokens",
}

CAPTURE_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

# It returns a span's attributes that hold text, as JSON values.
Content = Callable[[], dict[str, Any]]

tracer = trace.get_tracer("agent-hub")


@dataclass
class Timeline:
    """The timings of one request's spans, kept with its decision whether or not they are exported."""

    started: float = field(default_factory=time.perf_counter)
    steps: list[dict[str, Any]] = field(default_factory=list)
    # Steps with content wait here until their request ends, since it may yet become unlogged. None: nothing waits.
    waiting: list["Step"] | None = None
    # Whether its request has ended as an unlogged one.
    is_unlogged: bool = False

    def ms(self) -> float:
        return round((time.perf_counter() - self.started) * 1000, 2)


_timeline: ContextVar[Timeline | None] = ContextVar("timeline", default=None)
_depth: ContextVar[int] = ContextVar("depth", default=0)


def captures_content() -> bool:
    """Return whether the operator has opted in to messages and replies on spans."""
    return os.environ.get(CAPTURE_CONTENT, "").lower() == "true"


def as_attributes(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return the content as a span takes it: a parameter as its number, and anything else as JSON."""
    numbers = PARAMETERS.values()
    return {
        name: value if name in numbers else json.dumps(value, ensure_ascii=False) for name, value in content.items()
    }


def text_part(text: str) -> dict[str, str]:
    return {"type": "text", "content": text}


def exchange_content(message: str, reply: str, *, is_whole: bool) -> Content:
    """Return the content of a span that has one message and its reply."""
    return lambda: {
        INPUT: [{"role": "user", "parts": [text_part(message)]}],
        OUTPUT: [{"role": "assistant", "parts": [text_part(reply)], "finish_reason": "stop" if is_whole else "error"}],
    }


@contextmanager
def timed() -> Iterator[Timeline]:
    """Collects the steps that begin inside the block."""
    timeline = Timeline()
    token = _timeline.set(timeline)
    try:
        yield timeline
    finally:
        _timeline.reset(token)


class Step:
    """A span, and its line in the request's timeline. It starts when it is made, and ends with its `with` block."""

    content: Content | None = None
    _ended: int | None = None

    def __init__(self, name: str, attributes: Mapping[str, Any] | None, kind: SpanKind) -> None:
        self._timeline = _timeline.get() or Timeline()
        self._entry: dict[str, Any] = {"name": name, "depth": _depth.get(), "start": self._timeline.ms(), "ms": 0}
        self._timeline.steps.append(self._entry)
        self.span = tracer.start_span(name, kind=kind, attributes=attributes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._entry["ms"] = round(self._timeline.ms() - self._entry["start"], 2)
        if self.content and self._timeline.waiting is not None:
            self._ended = time.time_ns()
            self._timeline.waiting.append(self)
        else:
            self.end_span()

    def end_span(self) -> None:
        """End the span, at the time that its block ended."""
        self.content = None
        self.span.end(self._ended)

    @property
    def trace_id(self) -> str:
        span_context = self.span.get_span_context()
        if not span_context.is_valid:
            return ""
        return trace.format_trace_id(span_context.trace_id)

    def set(self, attributes: Mapping[str, Any]) -> None:
        self.span.set_attributes(attributes)

    def set_sources(self, sources: Sequence[str]) -> None:
        if sources:
            self.set({"hub.sources": list(sources)})

    def set_usage(self, usage: CallUsage) -> None:
        self.set({INPUT_TOKENS: usage.input_tokens, OUTPUT_TOKENS: usage.output_tokens})
        if usage.cached_tokens:
            self.set({CACHED_TOKENS: usage.cached_tokens})
        if usage.cache_write_tokens:
            self.set({CACHE_WRITE_TOKENS: usage.cache_write_tokens})
        if usage.cost is not None:
            self.set({"hub.cost": usage.cost})

    def capture(self, content: Content) -> None:
        """Offer content, which the request masks and sets when it ends. Outside a request it is dropped."""
        if self.span.is_recording():
            self.content = content

    def capture_storable(self, content: dict[str, Any]) -> None:
        """Offer content that is masked and whose own marks let it be stored. Outside a request it is set at once."""
        if self._timeline.waiting is not None:
            self.capture(content.copy)
        elif not self._timeline.is_unlogged:
            self.set(as_attributes(content))

    def fail(self, kind: str) -> None:
        """Only the kind of error goes on the span: its text may quote the message."""
        self.span.set_attribute(ERROR, str(kind))
        self.span.set_status(StatusCode.ERROR, str(kind))
        self._entry["error"] = str(kind)


class _ParentStep(Step):
    def __enter__(self) -> Self:
        self._context_token = context.attach(trace.set_span_in_context(self.span))
        self._depth_token = _depth.set(_depth.get() + 1)
        return self

    def __exit__(self, *exception: object) -> None:
        _depth.reset(self._depth_token)
        context.detach(self._context_token)
        super().__exit__()


def leaf(name: str, attributes: Mapping[str, Any] | None = None, kind: SpanKind = SpanKind.INTERNAL) -> Step:
    """A step that never becomes the current span, and so is safe to hold across a `yield`."""
    return Step(name, attributes, kind)


def step(name: str, attributes: Mapping[str, Any] | None = None, kind: SpanKind = SpanKind.INTERNAL) -> Step:
    """A step that is the parent of whatever starts inside it. Never `yield` within one."""
    return _ParentStep(name, attributes, kind)
