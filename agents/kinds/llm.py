"""Agents that are a system prompt and a model."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing
from typing import Any

from django.conf import settings

from agents.base import Agent, Message, Turn
from agents.errors import AgentError, Fault
from agents.kinds.base import Kind, Providers
from agents.llm.client import complete
from agents.llm.provider import endpoint
from agents.spec import AgentSpec, ProviderSpec
from agents.text import unknown


class LLMAgent(Agent):
    def __init__(self, spec: AgentSpec, provider: ProviderSpec | None) -> None:
        super().__init__(spec.name)
        self.prompt = spec.prompt
        self.model = spec.model or settings.HUB_AGENT_MODEL
        self.provider = provider

    async def reply(self, turn: Turn) -> AsyncIterator[str]:
        history, spoke = turn.history, False
        while True:
            request = {"model": self.model, "messages": self._messages(history, turn.text)}
            try:
                async with aclosing(complete(endpoint(self.provider), request, turn.usage)) as deltas:
                    async for delta in deltas:
                        spoke = spoke or bool(delta.content)
                        yield delta.content or ""  # a model that is still reasoning is not silent
                return
            except AgentError as error:
                # A model with a small context must not leave a long conversation stuck for good.
                if error.fault is not Fault.TOO_LONG or spoke or not history:
                    raise
                history = _newer_half(history)

    def _messages(self, history: Sequence[Message], text: str) -> list[dict[str, Any]]:
        messages = [{"role": "system", "content": self.prompt}] if self.prompt else []
        for message in (*history, Message("user", text)):
            # Many chat templates insist that the roles alternate.
            if messages and messages[-1]["role"] == message.role:
                messages[-1]["content"] += f"\n\n{message.text}"
            else:
                messages.append({"role": message.role, "content": message.text})
        return messages


def _newer_half(history: Sequence[Message]) -> Sequence[Message]:
    starts = [index for index, message in enumerate(history) if message.role == "user"]
    return history[starts[(len(starts) + 1) // 2] :] if len(starts) > 1 else ()


class LLMKind(Kind):
    label = "LLM: a prompt and a model"
    fields = ("provider", "model", "prompt")

    def check(self, spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
        if spec.provider and spec.provider not in providers:
            yield "provider", unknown("provider", spec.provider, providers)

    def build(self, spec: AgentSpec, providers: Providers) -> Agent:
        return LLMAgent(spec, providers[spec.provider] if spec.provider else None)
