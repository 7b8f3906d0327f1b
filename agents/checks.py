"""Rules that an agent's configuration must keep in the company of the others."""

from collections.abc import Collection, Iterator

from agents import kinds
from agents.base import FALLBACK
from agents.kinds.base import Providers
from agents.spec import AgentSpec
from agents.text import unknown


def check_agent(spec: AgentSpec, agents: Collection[str], providers: Providers) -> Iterator[tuple[str, str]]:
    """Each field of `spec` that is wrong, with the reason."""
    yield from kinds.check(spec, providers)
    if spec.stand_in == spec.name:
        yield "stand_in", "an agent cannot stand in for itself"
    elif spec.stand_in and spec.stand_in not in agents:
        yield "stand_in", unknown("agent", spec.stand_in, agents)
    if spec.name == FALLBACK:
        for field in ("enabled", "routed"):
            if not getattr(spec, field):
                yield field, "must stay on for the fallback agent, which gets what no other agent fits"
