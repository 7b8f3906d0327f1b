"""This asks a model for each step of a turn, and leaves out whatever it cannot take. No conversation gets stuck."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from agents.base import TEST_MESSAGE, Message, Turn
from agents.config.spec import AgentSpec
from agents.errors import AgentError, Fault, Refusal
from agents.files import File
from agents.kinds.llm.conversation import is_own, model_messages, newer_half, with_distinct_ids
from agents.kinds.llm.dialects import dialect_of
from agents.kinds.llm.model_call import ModelCall
from agents.kinds.llm.provider import Endpoint
from agents.kinds.llm.shown_files import ShownFiles
from agents.kinds.llm.steps import TurnSteps
from agents.kinds.llm.tool_calls import RESULT_FILES, OfferedTools
from agents.kinds.llm.transcript import FunctionResult, ModelMessage, Reasoning, Text, Transcript, Written
from agents.kinds.llm.wires.base import Delta

# These are hints. They order what is tried, and tell a server that refuses with a 404 or a 500 from one that is down.
_ABOUT_TOOLS = re.compile("tool|function", re.IGNORECASE)
_ABOUT_FILES = re.compile("image|vision|modal|audio|video|pdf|file", re.IGNORECASE)


class Asking:
    def __init__(self, spec: AgentSpec, endpoint: Endpoint, model: str, turn: Turn) -> None:
        self._spec = spec
        self._endpoint = endpoint
        self._model = model
        self._turn = turn
        self._history: Sequence[Message] = turn.history
        self._history_lacks_reasoning = False
        self._this_turn: list[ModelMessage] = []
        self._files = ShownFiles(turn, endpoint.wire, dialect_of(endpoint.base_url, endpoint.api, model))
        self._is_client_tools_refused = not spec.client_tools
        may_call_client = spec.client_tools and turn.parameters.get("tool_choice") != "none"
        self.offered = OfferedTools(turn, turn.client_tools if may_call_client else ())
        self.steps = TurnSteps(model=f"{spec.provider}/{model}", api=endpoint.api)
        # Those of the operator's parameters that the model has refused.
        self.refused_parameters: list[str] = []

    async def ask(self, step: int) -> AsyncGenerator[Delta]:
        while True:
            await self._turn.before_model_call()
            call = await self._model_call(step)
            began = False
            try:
                async with aclosing(call.stream()) as deltas:
                    async for delta in deltas:
                        if not began:
                            began = delta.has_content or delta.shows_reasoning
                            self._report(call)
                        yield delta
                return
            except AgentError as error:
                if began or not await self._leave_out_something(error, call.transcript):
                    raise

    def add_step(self, parts: Sequence[Written], results: Sequence[FunctionResult], files: Sequence[File] = ()) -> None:
        self._this_turn += [ModelMessage("assistant", parts), ModelMessage("tool", results)]
        if files:
            self._this_turn.append(ModelMessage("user", [Text(RESULT_FILES), *files]))
        report = self._turn.report.model_calls[-1]
        report.results, report.result_files = results, [file.name for file in files]

    async def _model_call(self, step: int) -> ModelCall:
        turn = self._turn
        conversation = [*self._history, Message("user", turn.text, files=turn.files)]
        messages = [*model_messages(conversation, self.offered, self.steps, turn.pending), *self._this_turn]
        system = "\n\n".join(filter(None, [self._spec.prompt, turn.instructions]))
        shown = await self._files.in_messages(with_distinct_ids(messages))
        call = ModelCall(
            self._endpoint,
            self._model,
            Transcript(system, shown, self.offered.functions()),
            turn.usage,
            configured=self._spec.parameters,
            callers=self.offered.with_tool_choice(turn.parameters),
        )
        if step > 1:  # a model that must always call a tool could never answer
            call.parameters.set_tool_choice("none" if step == self._spec.max_steps else None)
        call.report.step, call.report.tools = step, self.offered.by_hub_name
        call.report.dropped_messages = len(turn.history) - len(self._history)
        call.report.lacks_reasoning = self._history_lacks_reasoning
        call.report.unread_files = self._files.only_named()
        turn.report.model_calls.append(call.report)
        return call

    def _report(self, call: ModelCall) -> None:
        self._turn.report.ignored[:] = call.parameters.ignored
        if self._turn.client_tools and self._is_client_tools_refused:
            self._turn.report.ignored.append("tools")
        self.refused_parameters = call.parameters.refused_configured
        self._files.report()

    async def _leave_out_something(self, error: AgentError, sent: Transcript) -> bool:
        """Return whether the request is now worth sending again."""
        if error.fault is Fault.TOO_LONG:
            return self._halve_history() or self._files.leave_out_largest()
        is_rejected = error.fault is Fault.REJECTED
        names_tools = _may_be_about(error, _ABOUT_TOOLS) and _ABOUT_TOOLS.search(str(error))
        if names_tools and ((is_rejected and self._leave_out_reasoning()) or self._leave_out_client_tools()):
            return True
        if _may_be_about(error, _ABOUT_FILES) and await self._files.leave_out_refused(sent.files, self._refuses):
            return True
        return is_rejected and (self._leave_out_reasoning() or self._leave_out_client_tools())

    def _halve_history(self) -> bool:
        """Drop the older half of the history, and return whether that was possible.

        A turn that brings only tools' results has its request in the history, so some of that must stay.
        """
        half = newer_half(self._history)
        if not (self._history and (half or self._turn.text or self._turn.files)):
            return False
        self._history = half
        return True

    def _leave_out_reasoning(self) -> bool:
        """Drop the history's reasoning, or else this turn's, and return whether there was any.

        A signature may be void once anything before it has changed, or once an alias leads to a newer model.
        """
        if any(is_own(message, self.steps) for message in self._history):
            self._history = [replace(message, reasoning={}) for message in self._history]
            self._history_lacks_reasoning = True
            return True
        before = self._this_turn
        self._this_turn = [
            ModelMessage(message.role, [part for part in message.parts if not isinstance(part, Reasoning)])
            for message in before
        ]
        return self._this_turn != before

    def _leave_out_client_tools(self) -> bool:
        if not self.offered.has_client_tools:
            return False
        self.offered = OfferedTools(self._turn)
        self._is_client_tools_refused = True
        return True

    async def _refuses(self, file: File) -> bool:
        question = Transcript.question("", TEST_MESSAGE, file)
        call = ModelCall(self._endpoint, self._model, question, self._turn.usage, configured=self._spec.parameters)
        try:
            async with aclosing(call.stream()) as deltas:
                await anext(deltas, None)
        except AgentError as error:
            return _may_be_about(error, _ABOUT_FILES)
        except Refusal:
            return False
        return False


def _may_be_about(error: AgentError, hint: re.Pattern[str]) -> bool:
    if error.fault in (Fault.NOT_FOUND, Fault.UPSTREAM):
        return bool(hint.search(str(error)))
    return error.fault is Fault.REJECTED
