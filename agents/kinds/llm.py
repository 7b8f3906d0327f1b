"""Agents that are a system prompt and a model."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import aclosing

from django.conf import settings

from agents import outbound
from agents.base import Agent, Message, Turn
from agents.errors import AgentError, Fault
from agents.kinds.base import Kind, Providers
from agents.llm import tool_calls
from agents.llm.client import complete
from agents.llm.provider import endpoint
from agents.llm.tool_calls import Assembler, Wire
from agents.llm.wire import Delta
from agents.spec import AgentSpec, ProviderSpec
from agents.text import unknown

MAX_STEPS = 8


class LLMAgent(Agent):
    def __init__(self, spec: AgentSpec, provider: ProviderSpec | None) -> None:
        super().__init__(spec.name)
        self.prompt = spec.prompt
        self.model = spec.model or settings.HUB_AGENT_MODEL
        self.provider = provider

    async def reply(self, turn: Turn) -> AsyncIterator[str]:
        """Ask the model, run the tools that it asks for, and ask again, until it answers."""
        history, steps, gap = list(turn.history), list[Wire](), ""
        for step in range(1, MAX_STEPS + 1):
            said, assembler = "", Assembler()
            async with aclosing(self._ask(turn, history, steps, last=step == MAX_STEPS)) as deltas:
                async for delta in deltas:
                    for fragment in delta.tool_calls or ():
                        assembler.add(fragment)
                    text = delta.content or ""
                    yield gap + text if text and not said else text  # empty too: a reasoning model is not silent
                    said += text
            if not assembler.calls:
                return
            if step < MAX_STEPS:
                steps += tool_calls.exchange(said, await tool_calls.run(assembler.calls, turn, step))
                gap = "\n\n" if said else gap
        raise AgentError(Fault.RUNAWAY, f"the model was still calling tools after {MAX_STEPS} steps")

    async def _ask(self, turn: Turn, history: list[Message], steps: list[Wire], *, last: bool) -> AsyncGenerator[Delta]:
        """A model with a small context must not leave a long conversation stuck, so `history` shrinks to fit."""
        request: Wire = {**turn.parameters, "model": self.model}
        if turn.tools:
            request |= {"tools": tool_calls.offer(turn.tools)} | ({"tool_choice": "none"} if last else {})
        while True:
            request["messages"], began = [*self._messages(turn, history), *steps], False
            try:
                async with aclosing(complete(endpoint(self.provider), request, turn.usage)) as deltas:
                    async for delta in deltas:
                        began = began or bool(delta.content or delta.tool_calls)
                        yield delta
                return
            except AgentError as error:
                if error.fault is not Fault.TOO_LONG or began or not history:
                    raise
                history[:] = _newer_half(history)

    def _messages(self, turn: Turn, history: Sequence[Message]) -> list[Wire]:
        system = "\n\n".join(filter(None, [self.prompt, turn.instructions]))
        messages: list[Wire] = [{"role": "system", "content": system}] if system else []
        granted = {tool.name for tool in turn.tools}
        for message in (*history, Message("user", turn.text)):
            if calls := [call for call in message.calls if call.tool in granted]:
                messages += tool_calls.exchange("", calls)
            if not message.text:
                continue
            if messages and messages[-1]["role"] == message.role:  # many chat templates insist that roles alternate
                messages[-1]["content"] += f"\n\n{message.text}"
            else:
                messages.append({"role": message.role, "content": message.text})
        return messages


def _newer_half(history: Sequence[Message]) -> Sequence[Message]:
    starts = [index for index, message in enumerate(history) if message.role == "user"]
    return history[starts[(len(starts) + 1) // 2] :] if len(starts) > 1 else ()


class LLMKind(Kind):
    label = "LLM: a prompt and a model"
    fields = ("provider", "model", "prompt", "tools")

    def check(self, spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
        if spec.provider and spec.provider not in providers:
            yield "provider", unknown("provider", spec.provider, providers)

    def build(self, agent_id: str, spec: AgentSpec, providers: Providers) -> Agent:
        return LLMAgent(spec, providers[spec.provider] if spec.provider else None)

    async def examine(self, spec: AgentSpec, providers: Providers) -> None:
        """The default provider is shared by many agents, and is only checked for being set up."""
        where = endpoint(providers.get(spec.provider))
        if spec.provider:
            await outbound.reach(f"{where.base_url}/models", where.headers)

    async def try_out(self, spec: AgentSpec, providers: Providers) -> None:
        turn = Turn("Say OK.", parameters={"max_tokens": 16})
        try:
            async for _ in self.build(spec.name, spec, providers).reply(turn):
                pass
        except AgentError as error:
            if error.fault is not Fault.TRUNCATED:
                raise
