"""An agent that is a system prompt and a model."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing

from django.conf import settings

from agents.base import TEST_MESSAGE, THE_HUB, Agent, Turn
from agents.config.spec import AgentSpec, ProviderSpec
from agents.errors import AgentError, Fault
from agents.files import File
from agents.kinds.llm.asking import Asking
from agents.kinds.llm.provider import endpoint
from agents.kinds.llm.steps import tidied
from agents.kinds.llm.tool_calls import StepCalls
from agents.kinds.llm.transcript import FunctionCall, FunctionResult, Written
from agents.net import outbound
from agents.tools.registry import RegisteredTool

# A model that has said this much to a test message works, however long it means to go on.
ENOUGH_TEST_CHARS = 400

_TEST_WITH_TOOLS = f"{TEST_MESSAGE} First call any one of your tools, which will not really run."
_NOT_RUN = '{"note": "This was a connection test, so the tool did not run."}'


class LLMAgent(Agent):
    def __init__(self, spec: AgentSpec, provider: ProviderSpec | None) -> None:
        super().__init__(spec.name)
        self.spec = spec
        self.provider = provider
        self.model = spec.model or settings.HUB_AGENT_MODEL

    async def reply(self, turn: Turn) -> AsyncIterator[str | File]:
        """Ask the model, run the tools that it asks for, and ask again, until it answers or calls a client's tool."""
        where = endpoint(self.provider, self.id, turn)
        asking = Asking(self.spec, where, self.model, turn)
        has_spoken = False
        try:
            for number in range(1, self.spec.max_steps + 1):
                turn.report.steps = number
                gap = "\n\n" if has_spoken else ""
                async with aclosing(asking.ask(number)) as deltas:
                    async for delta in deltas:
                        text = delta.text
                        if text:
                            text = gap + text
                            gap = ""
                            has_spoken = True
                        yield text  # empty too: a model that is reasoning is not silent
                        for url in delta.images:
                            yield await outbound.decode_file("", "", url)
                parts = tidied(delta.parts, number)
                turn.report.model_calls[-1].calls = _calls_in(parts)
                if not _calls_in(parts):
                    if asking.offered or where.wire.always_wants_reasoning:
                        asking.steps.add_answer(parts)
                    return
                if not await self._make_calls(asking, parts, turn):
                    return
        finally:
            turn.report.reasoning = asking.steps.to_store()

    async def send_test_message(self, tools: Sequence[RegisteredTool]) -> list[str]:
        """Ask just as for a caller, but run no tool. Returns those of its parameters that the model refused.

        A tool call gets a made-up result, since it is the step after one that reasoning models tend to refuse.
        """
        turn = Turn(_TEST_WITH_TOOLS if tools else TEST_MESSAGE, caller=THE_HUB, tools=tools)
        asking = Asking(self.spec, endpoint(self.provider, self.id, turn), self.model, turn)
        parts = await self._read_test_reply(asking, 1)
        refused = asking.refused_parameters
        if _calls_in(parts):
            asking.add_step(parts, [FunctionResult(call.id, _NOT_RUN) for call in _calls_in(parts)])
            await self._read_test_reply(asking, 2)
        return refused

    async def _make_calls(self, asking: Asking, parts: Sequence[Written], turn: Turn) -> bool:
        """Make a step's calls. Return False if one went to the client, whose result comes with another request."""
        calls = StepCalls(_calls_in(parts), asking.offered, turn)
        is_last_step = turn.report.steps == self.spec.max_steps
        try:
            results = [] if is_last_step and not calls.has_client_calls else await calls.run()
        finally:
            asking.steps.add_calls(parts, calls.made)
        if calls.has_forwarded:
            return False
        if is_last_step:
            raise AgentError(Fault.RUNAWAY, f"the model was still calling tools after {self.spec.max_steps} steps")
        asking.add_step(parts, results, list(turn.report.tool_files))
        turn.report.tool_files.clear()
        return True

    async def _read_test_reply(self, asking: Asking, step: int) -> list[Written]:
        answer = ""
        try:
            async with aclosing(asking.ask(step)) as deltas:
                async for delta in deltas:
                    answer += delta.text
                    if len(answer) > ENOUGH_TEST_CHARS:
                        return []
        except AgentError as error:
            if error.fault is not Fault.TRUNCATED or not answer.strip():
                raise
            return []
        parts = tidied(delta.parts, step)
        if not (answer.strip() or _calls_in(parts)):
            raise AgentError(Fault.BAD_REPLY, f"{self.model} returned nothing")
        return parts


def _calls_in(parts: Sequence[Written]) -> list[FunctionCall]:
    return [part for part in parts if isinstance(part, FunctionCall)]
