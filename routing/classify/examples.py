"""What the local model learns from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from agents.base import FALLBACK
from agents.spec import AgentSpec

_PHRASE_END = re.compile(r"[,;:.!?]\s|[\n\u3001\u3002\uff0c\uff1b]|\s(?:and|or)\s")


@dataclass(frozen=True)
class Example:
    text: str
    agent: str


def examples_of(agents: Iterable[AgentSpec]) -> tuple[Example, ...]:
    """Disabled agents are included: their messages should go to `fallback`, not to the nearest other agent."""
    found = [Example(text, agent.name) for agent in agents if agent.routed for text in _texts(agent)]
    return tuple(dict.fromkeys(found))


def _texts(agent: AgentSpec) -> list[str]:
    keywords_only = agent.keywords and not agent.examples
    if keywords_only or agent.name == FALLBACK:
        return list(agent.examples)
    phrases = [phrase.strip(" .") for phrase in _PHRASE_END.split(agent.description)]
    return [*agent.examples, *filter(None, phrases)]
