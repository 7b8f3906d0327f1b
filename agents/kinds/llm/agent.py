"""An agent that is a system prompt and a model."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import replace

from django.conf import settings

from agents.base import TEST_MESSAGE, THE_HUB, Agent, Message, PastCall, Turn
from agents.config.spec import AgentSpec, ProviderSpec
from agents.errors import AgentError, Fault
from agents.files import File
from agents.kinds.llm.chat_messages import TurnReasoning, build_messages, describe_pending, newer_half
from agents.kinds.llm.file_parts import show_tool_files
from agents.kinds.llm.model_call import ModelCall
from agents.kinds.llm.provider import endpoint
from agents.kinds.llm.steps import StepReader
from agents.kinds.llm.tool_calls import OfferedTools, run_calls
from agents.kinds.llm.wire import Delta, Json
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
        self._model_id = f"{spec.provider}/{self.model}"

    async def reply(self, turn: Turn) -> AsyncIterator[str | File]:
        """Ask the model, run the tools that it asks for, and ask again, until it answers."""
        offered = OfferedTools(turn.tools)
        history = list(turn.history)
        this_turn: list[Json] = []
        reasoning = TurnReasoning(model=self._model_id, steps=[])
        has_spoken = False
        max_steps = self.spec.max_steps
        try:
            for number in range(1, max_steps + 1):
                turn.report.steps = number
                reader = StepReader(number)
                gap = "\n\n" if has_spoken else ""
                async with aclosing(self._ask(turn, offered, history, this_turn, number)) as deltas:
                    async for delta in deltas:
                        text = reader.read(delta)
                        if text:
                            text = gap + text
                            gap = ""
                            has_spoken = True
                        yield text  # empty too: a model that is reasoning is not silent
                        for url in delta.images:
                            yield await outbound.decode_file("", "", url)
                yield reader.rest()
                step, calls = reader.step(), reader.calls()
                if not calls:
                    reasoning.final = str(step.reasoning.get("reasoning_content", ""))
                    return
                if number < max_steps:
                    reasoning.steps.append(step)
                    this_turn += step.messages(await run_calls(calls, offered, turn, step.note_call), offered)
                    this_turn += show_tool_files(turn.report.tool_files)
                    turn.report.tool_files.clear()
            raise AgentError(Fault.RUNAWAY, f"the model was still calling tools after {max_steps} steps")
        finally:
            if offered:
                turn.report.reasoning = reasoning.to_store()

    async def send_test_message(self, tools: Sequence[RegisteredTool]) -> list[str]:
        """Ask just as for a caller, but run no tool. Returns those of its parameters that the model refused.

        A tool call gets a made-up result, since it is the step after one that reasoning models tend to refuse.
        """
        offered = OfferedTools(tools)
        turn = Turn(_TEST_WITH_TOOLS if tools else TEST_MESSAGE, caller=THE_HUB)
        messages = self._messages(turn, offered, ())
        call = self._model_call(turn, offered, messages)
        reader = await _read_test_reply(call)
        step, results = reader.step(), []
        for requested in reader.calls():
            step.note_call(requested)
            results.append(PastCall(requested.id, offered.tool_for(requested.name), requested.args(), _NOT_RUN))
        if results:
            second = self._model_call(turn, offered, [*messages, *step.messages(results, offered)])
            second.parameters.set_tool_choice(None)
            await _read_test_reply(second)
        return call.parameters.refused_configured

    async def _ask(
        self, turn: Turn, offered: OfferedTools, history: list[Message], this_turn: list[Json], step: int
    ) -> AsyncGenerator[Delta]:
        """A history that the model cannot take must not leave the conversation stuck, so `history` is cut to fit."""
        while True:
            call = self._model_call(turn, offered, [*self._messages(turn, offered, history), *this_turn])
            if step > 1:  # a model that must always call a tool could never answer
                call.parameters.set_tool_choice("none" if step == self.spec.max_steps else None)
            began = False
            try:
                async with aclosing(call.stream()) as deltas:
                    async for delta in deltas:
                        if not began:
                            began = delta.has_content or delta.shows_reasoning
                            turn.report.ignored[:] = call.parameters.ignored
                        yield delta
                return
            except AgentError as error:
                if began:
                    raise
                if error.fault is Fault.TOO_LONG and history:
                    history[:] = newer_half(history)
                elif error.fault is Fault.REJECTED and any(self._is_own(message) for message in history):
                    # An alias may lead to a newer model by now, to which the old one's signatures mean nothing.
                    history[:] = [replace(message, reasoning={}) for message in history]
                else:
                    raise

    def _is_own(self, message: Message) -> bool:
        return message.reasoning.get("model") == self._model_id

    def _messages(self, turn: Turn, offered: OfferedTools, history: Sequence[Message]) -> list[Json]:
        system = "\n\n".join(filter(None, [self.spec.prompt, turn.instructions, describe_pending(turn.pending)]))
        conversation = [*history, Message("user", turn.text, files=turn.files)]
        return build_messages(system, conversation, offered, self._model_id)

    def _model_call(self, turn: Turn, offered: OfferedTools, messages: list[Json]) -> ModelCall:
        return ModelCall(
            endpoint(self.provider, self.id, turn),
            self.model,
            messages,
            turn.usage,
            tools=offered.definitions(),
            configured=self.spec.parameters,
            callers=turn.parameters,
        )


async def _read_test_reply(call: ModelCall) -> StepReader:
    reader = StepReader(1)
    answer = ""
    try:
        async with aclosing(call.stream()) as deltas:
            async for delta in deltas:
                answer += reader.read(delta)
                if len(answer) > ENOUGH_TEST_CHARS:
                    break
    except AgentError as error:
        if error.fault is not Fault.TRUNCATED or not answer.strip():
            raise
    if not ((answer + reader.rest()).strip() or reader.calls()):
        raise AgentError(Fault.BAD_REPLY, f"{call.model} returned nothing")
    return reader
