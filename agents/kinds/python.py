"""Agents that are code: a class or function that a plug-in has registered."""

from collections.abc import Iterator, Sequence

from agents import plugins
from agents.base import Agent
from agents.config.spec import AgentSpec
from agents.errors import Unconfigured
from agents.kinds.base import Kind, Providers, TrialResult
from agents.support.text import unknown
from agents.tools.registry import RegisteredTool


class PythonKind(Kind):
    label = "Python: code from a plug-in"
    fields = ("target", "accepts", "tools", "hands_over_to", "consults")
    stateful = True

    def check(self, spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
        target = spec.target or spec.name
        if target not in plugins.targets:
            missing = unknown("Python agent", target, plugins.targets)
            yield "target", f"{missing}; register it with @agent and list its module in HUB_PLUGINS"

    def build(self, agent_id: str, spec: AgentSpec, providers: Providers) -> Agent:
        return self._target(spec, providers)(agent_id)

    async def check_health(self, spec: AgentSpec, providers: Providers) -> None:
        self._target(spec, providers)

    async def try_out(self, spec: AgentSpec, providers: Providers, tools: Sequence[RegisteredTool]) -> TrialResult:
        """Code can do anything with a message, so it is sent none."""
        agent = self.build(spec.name, spec, providers)
        await agent.start()
        await agent.stop()
        return TrialResult("its code is loaded, and starts. It was sent no message", answered=False)

    def _target(self, spec: AgentSpec, providers: Providers) -> type[Agent]:
        # The hub may have been restarted without a plug-in that it was configured with.
        for _, problem in self.check(spec, providers):
            raise Unconfigured("HUB_PLUGINS", problem)
        return plugins.targets[spec.target or spec.name]
