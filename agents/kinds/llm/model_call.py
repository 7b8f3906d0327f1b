"""Asks a model, and asks again in its own dialect if it refuses the form of the request."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from agents.base import TEST_MESSAGE
from agents.errors import AgentError, Fault, Refusal
from agents.kinds.llm import dialects
from agents.kinds.llm.client import stream_reply
from agents.kinds.llm.errors import ProviderError
from agents.kinds.llm.parameters import TOKEN_LIMITS, RequestParameters, overlay
from agents.kinds.llm.provider import Endpoint
from agents.kinds.llm.report import ModelCallReport
from agents.kinds.llm.span_content import ChatContent
from agents.kinds.llm.transcript import Json, Transcript
from agents.kinds.llm.wires.base import Delta
from agents.support import telemetry
from agents.usage import Usage


@dataclass
class ModelCall:
    endpoint: Endpoint
    model: str
    transcript: Transcript
    usage: Usage
    # The three layers of parameters, lowest first. The wire's go under `defaults`, the provider's under `configured`.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    configured: Mapping[str, Any] = field(default_factory=dict)
    callers: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._wire = wire = self.endpoint.wire
        self._dialect = dialects.dialect_of(self.endpoint.base_url, self.endpoint.api, self.model)
        self._wire_defaults = wire.defaults(self.model)
        self.parameters = RequestParameters(
            overlay(self._wire_defaults, self.defaults),
            overlay(self.endpoint.parameters, self.configured),
            self.callers,
            has_tools=bool(self.transcript.tools),
            may_respell=wire.respells_limit,
        )
        self.parameters.leave_out(wire.lacks)
        self._needs = self._dialect.needs
        # Questions about the wire's defaults. The answer is no if the model takes the request without them.
        self._suspected: list[str] = []
        self.report = ModelCallReport(self.endpoint.name, self.endpoint.api, self.model)

    async def stream(self) -> AsyncGenerator[Delta]:
        """Yield the reply's deltas. Each refusal adapts one more thing, and none twice, so the retries end."""
        with self._reporting() as report:
            while True:
                self._adapt_to_what_is_known()
                accepted = False
                try:
                    report.parameters = self.parameters.values()
                    body = self._body(self.transcript, report.parameters)
                    content = ChatContent(self.transcript, report) if telemetry.captures_content() else None
                    async with aclosing(stream_reply(self.endpoint, body, self.usage, content)) as deltas:
                        async for delta in deltas:
                            if content:
                                content.last = delta
                            if not accepted:
                                accepted = True
                                self._remember()
                            if not self._dialect.reasons:
                                self._dialect.reasons = delta.shows_reasoning
                            report.pieces.append(delta.text)
                            yield delta
                    return
                except ProviderError as error:
                    if accepted or not await self._adapt_to(error):
                        raise

    @contextmanager
    def _reporting(self) -> Iterator[ModelCallReport]:
        """Put the block's time, its tokens and how it ended into the report."""
        report, usage = self.report, self.usage
        started, input_before, output_before = time.perf_counter(), usage.input_tokens, usage.output_tokens
        try:
            yield report
        except AgentError as error:
            report.error = error.fault.value
            raise
        except Refusal:
            report.error = "refused"
            raise
        except (asyncio.CancelledError, GeneratorExit):
            report.error = "cancelled"
            raise
        finally:
            report.ms = (time.perf_counter() - started) * 1000
            report.input_tokens = usage.input_tokens - input_before
            report.output_tokens = usage.output_tokens - output_before

    def _body(self, transcript: Transcript, parameters: Json) -> Json:
        """Return the request. The wire gets a copy of the parameters, since it may build the request in them."""
        return self._wire.body(transcript, dict(parameters), self._needs) | {"model": self.model, "stream": True}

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
        self._dialect.needs = self._needs

    async def _adapt_to(self, error: ProviderError) -> bool:
        """Returns whether the request is now worth sending again."""
        if error.fault not in (Fault.REJECTED, Fault.TOO_LONG):
            return False
        needs = self._wire.adapt_reasoning(self.transcript, self._needs, error)
        if needs:
            self._needs = needs
            return True
        name = self._parameter_named_in(error)
        if not name:
            return False
        if error.fault is Fault.TOO_LONG:
            self.parameters.drop_default_limit()
            return True
        if name in self._wire_defaults and self.parameters.is_hubs_own(name):
            self._suspected.append(self.parameters.question(name))
        elif await self._takes_valid_value(name) and self.parameters.would_lose_limit(name):
            return False
        self.parameters.adapt(name)
        return True

    def _parameter_named_in(self, error: ProviderError) -> str:
        names = self.parameters.adaptable()
        if error.fault is Fault.TOO_LONG:  # the hub's own limit may be more than a small context has room for
            is_default = all(map(self.parameters.is_hubs_own, TOKEN_LIMITS))
            names = [name for name in names if name in TOKEN_LIMITS and is_default]
        positions = {name: self._position_in(error, name) for name in names}
        named = {name: position for name, position in positions.items() if position is not None}
        return min(named, key=named.__getitem__, default="")

    def _position_in(self, error: ProviderError, name: str) -> int | None:
        positions = map(error.position_of, self._wire.spellings.get(name, [name]))
        return min((position for position in positions if position is not None), default=None)

    async def _takes_valid_value(self, name: str) -> bool | None:
        """Return whether the model takes the parameter in a request of the hub's own, or None if that is unclear."""
        if self.parameters.valid_value(name) is None:
            return None
        question = self.parameters.question(name)
        if question not in self._dialect.takes:
            tools = () if name in TOKEN_LIMITS else self.transcript.tools
            test = replace(Transcript.question("", TEST_MESSAGE), tools=tools)
            body = self._body(test, self.parameters.values_to_test(name))
            try:
                async with aclosing(stream_reply(self.endpoint, body, self.usage)) as deltas:
                    await anext(deltas, None)
                self._dialect.takes[question] = True
            except ProviderError as error:
                if error.fault is Fault.REJECTED and self._position_in(error, name) is not None:
                    self._dialect.takes[question] = False
            except (AgentError, Refusal):
                return None
        return self._dialect.takes.get(question)
