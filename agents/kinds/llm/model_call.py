"""Asks a model, and asks again in its own dialect if it refuses the form of the request."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from agents.base import TEST_MESSAGE
from agents.errors import AgentError, Fault, Refusal
from agents.kinds.llm import dialects, reasoning
from agents.kinds.llm.client import stream_completion
from agents.kinds.llm.errors import ProviderError
from agents.kinds.llm.parameters import TOKEN_LIMITS, RequestParameters, overlay
from agents.kinds.llm.provider import Endpoint
from agents.kinds.llm.wire import Delta, Json
from agents.usage import Usage

_DEFAULTS = {"stream_options": {"include_usage": True}}


@dataclass
class ModelCall:
    endpoint: Endpoint
    model: str
    messages: Sequence[Json]
    usage: Usage
    tools: Sequence[Json] = ()
    # The three layers of parameters, lowest first. The provider's go under `configured`.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    configured: Mapping[str, Any] = field(default_factory=dict)
    callers: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._dialect = dialects.dialect_of(self.endpoint.base_url, self.model)
        configured = overlay(self.endpoint.parameters, self.configured)
        defaults = {**_DEFAULTS, **self.defaults}
        self.parameters = RequestParameters(defaults, configured, self.callers, has_tools=bool(self.tools))
        self._needs_reasoning = self._dialect.needs_reasoning
        self._refused_fields = set(self._dialect.refused_fields)
        # Questions about the hub's own defaults. The answer is no if the model takes the request without them.
        self._suspected: list[str] = []

    async def stream(self) -> AsyncGenerator[Delta]:
        """Each round adapts one more thing, and nothing is adapted twice, so this ends."""
        while True:
            self._adapt_to_what_is_known()
            accepted = False
            try:
                async with aclosing(stream_completion(self.endpoint, self._body(), self.usage)) as deltas:
                    async for delta in deltas:
                        if not accepted:
                            accepted = True
                            self._remember()
                        if not self._dialect.reasons:
                            self._dialect.reasons = delta.shows_reasoning
                        yield delta
                return
            except ProviderError as error:
                if accepted or not await self._adapt_to(error):
                    raise

    def _body(self) -> Json:
        messages = reasoning.as_wanted(self.messages, fill=self._needs_reasoning, drop=self._refused_fields)
        return self._body_with(messages, self.parameters.values())

    def _body_with(self, messages: Sequence[Json], parameters: Json) -> Json:
        body = {**parameters, "model": self.model, "messages": messages, "stream": True}
        if self.tools:
            body["tools"] = self.tools
        return body

    def _adapt_to_what_is_known(self) -> None:
        while self._dialect.takes:
            refused = [
                name
                for name in self.parameters.adaptable()
                if self._dialect.takes.get(self.parameters.question(name)) is False
            ]
            if not refused:
                return
            self.parameters.adapt(refused[0])

    def _remember(self) -> None:
        self._dialect.takes.update(dict.fromkeys(self._suspected, False))
        self._dialect.needs_reasoning = self._needs_reasoning
        self._dialect.refused_fields |= self._refused_fields

    async def _adapt_to(self, error: ProviderError) -> bool:
        """Returns whether the request is now worth sending again."""
        if error.fault not in (Fault.REJECTED, Fault.TOO_LONG):
            return False
        if self._adapt_reasoning(error):
            return True
        name = self._parameter_named_in(error)
        if not name:
            return False
        if name in _DEFAULTS:
            self._suspected.append(self.parameters.question(name))
        elif error.fault is Fault.TOO_LONG:
            self.parameters.drop_default_limit()
            return True
        elif await self._takes_valid_value(name) and self.parameters.would_lose_limit(name):
            return False
        self.parameters.adapt(name)
        return True

    def _adapt_reasoning(self, error: ProviderError) -> bool:
        """An error that names a field of reasoning either misses it on some message, or does not take it at all."""
        sent = self._body()["messages"]
        if error.position_of("reasoning_content") is not None:
            tried = self._needs_reasoning or "reasoning_content" in self._refused_fields
            if not tried and reasoning.is_missing_from(sent):
                self._needs_reasoning = True
                return True
        for name in reasoning.fields_in(sent):
            if error.position_of(name) is not None:
                self._refused_fields.add(name)
                return True
        return False

    def _parameter_named_in(self, error: ProviderError) -> str:
        names = self.parameters.adaptable()
        if error.fault is Fault.TOO_LONG:  # the hub's own limit may be more than a small context has room for
            is_default = not any(
                name in {**self.endpoint.parameters, **self.configured, **self.callers} for name in TOKEN_LIMITS
            )
            names = [name for name in names if name in TOKEN_LIMITS and is_default]
        positions: dict[str, int] = {}
        for name in names:
            for spelling in TOKEN_LIMITS if name in TOKEN_LIMITS else [name]:
                position = error.position_of(spelling)
                if position is not None:
                    positions[name] = min(position, positions.get(name, position))
        return min(positions, key=positions.__getitem__, default="")

    async def _takes_valid_value(self, name: str) -> bool | None:
        """A caller's value or message may be the trouble, so the hub tries its own. None if that shows nothing."""
        if self.parameters.valid_value(name) is None:
            return None
        question = self.parameters.question(name)
        if question not in self._dialect.takes:
            body = self._body_with([{"role": "user", "content": TEST_MESSAGE}], self.parameters.values_to_test(name))
            if name in TOKEN_LIMITS:
                body.pop("tools", None)
            try:
                async with aclosing(stream_completion(self.endpoint, body, self.usage)) as deltas:
                    await anext(deltas, None)
                self._dialect.takes[question] = True
            except ProviderError as error:
                if error.fault is Fault.REJECTED and error.position_of(name) is not None:
                    self._dialect.takes[question] = False
            except (AgentError, Refusal):
                return None
        return self._dialect.takes.get(question)
