"""Agents that are a system prompt and a model."""

from collections.abc import Iterator, Sequence

from agents import detection
from agents.base import Agent
from agents.config.spec import AgentSpec
from agents.kinds.base import Kind, Providers, TrialResult
from agents.kinds.llm.agent import LLMAgent
from agents.kinds.llm.provider import endpoint
from agents.net import outbound
from agents.support.text import unknown
from agents.tools.registry import RegisteredTool


class LLMKind(Kind):
    label = "LLM: a prompt and a model"
    fields = (
        *("provider", "model", "prompt", "parameters", "max_steps", "client_tools", "unmasked", "accepts"),
        *("tools", "hands_over_to", "consults", "candidate"),
    )
    calls_model = True
    can_test_unasked = True

    def check(self, spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
        if spec.provider and spec.provider not in providers:
            yield "provider", unknown("provider", spec.provider, providers)
        for kind in spec.unmasked:
            if kind not in detection.kinds():
                yield "unmasked", unknown("kind of secret", kind, detection.kinds())

    def build(self, agent_id: str, spec: AgentSpec, providers: Providers) -> Agent:
        return LLMAgent(spec, providers.get(spec.provider))

    async def check_health(self, spec: AgentSpec, providers: Providers) -> None:
        """The default provider is shared by many agents, and is only checked for being set up."""
        where = endpoint(providers.get(spec.provider), spec.name)
        if spec.provider:
            await outbound.reach(where.url("/models"), where.headers)

    async def try_out(self, spec: AgentSpec, providers: Providers, tools: Sequence[RegisteredTool]) -> TrialResult:
        agent = LLMAgent(spec, providers.get(spec.provider))
        refused = await agent.send_test_message(tools)
        seen = f"{agent.model} answered a test message"
        if tools:
            seen += f", with its {len(tools)} tool(s) on offer"
        if not refused:
            return TrialResult(seen)
        return TrialResult(seen, warning=f"It refuses {', '.join(refused)}, which the hub therefore leaves out.")
