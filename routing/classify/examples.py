"""Examples are what the local model learns from."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from routing.classify.words import words

# With fewer examples than this, the local model does not know an agent well enough to rule it in or out.
FEW_EXAMPLES = 5

_PHRASE_END = re.compile(r"[,;:.!?]\s|[\n\u3001\u3002\uff0c\uff1b]|\s(?:and|or)\s")
_NAME_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[_.-]")


class Source(IntEnum):
    """Of two equal texts, the one from the later source is kept."""

    # A message with the router model's verdict on it.
    LEARNED = 0
    NAME = 1
    DESCRIPTION = 2
    EXAMPLE = 3
    REVIEW = 4


@dataclass(frozen=True)
class Forecast:
    """This is what the local model made of a message before the router model judged it."""

    # Its confidence, without the drift that it then had.
    log_odds: float
    agreed: bool


@dataclass(frozen=True)
class Example:
    text: str
    agent: str
    source: Source = Source.EXAMPLE
    # For a learned one: the agents or their descriptions have changed since the verdict.
    outdated: bool = False
    forecast: Forecast | None = None


def examples_of(agents: Iterable[AgentSpec], from_traffic: Iterable[Example] = ()) -> tuple[Example, ...]:
    """Return the agents' examples. A disabled agent's count, so that its messages go to its stand-in."""
    routed = {agent.name: agent for agent in agents if agent.routed}
    found = []
    for agent in routed.values():
        found += _written_for(agent)
    found += [example for example in from_traffic if example.agent in routed]
    if all(example.agent == FALLBACK for example in found):
        return ()
    return tuple(found)


def with_reviewed(agents: Iterable[AgentSpec], reviewed: Iterable[Example]) -> tuple[AgentSpec, ...]:
    """Return the agents with each reviewed message among its agent's examples, and no longer among another's."""
    newest = {identity(example.text): example for example in reviewed}

    def examples(agent: AgentSpec) -> tuple[str, ...]:
        uncontested = [text for text in agent.examples if identity(text) not in newest]
        from_reviews = [" ".join(each.text.split()) for each in newest.values() if each.agent == agent.name]
        return (*uncontested, *from_reviews)

    return tuple(agent.model_copy(update={"examples": examples(agent)}) for agent in agents)


def distinct(examples: Iterable[Example]) -> list[Example]:
    """Drop repeated texts. In leave-one-out scoring a repeat would match its copy, and inflate the confidence.

    When two agents have the same text from the same source, the first keeps it. Among reviews, the newest wins.
    """
    kept: dict[str, Example] = {}
    for example in examples:
        key = identity(example.text)
        existing = kept.get(key)
        if not existing or example.source > existing.source or example.source is Source.REVIEW:
            kept[key] = example
    return list(kept.values())


def identity(text: str) -> str:
    return " ".join(words(text)) or text.strip()


def digest_of(text: str) -> str:
    return hashlib.sha256(identity(text).encode()).hexdigest()[:32]


def roster_of(agents: Iterable[AgentSpec]) -> str:
    """Return a digest of what the router model is told of the agents that it may choose among."""
    described = sorted((agent.name, agent.description) for agent in agents if agent.enabled and agent.routed)
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


def is_keywords_only(agent: AgentSpec) -> bool:
    return bool(agent.keywords) and not agent.examples


def _written_for(agent: AgentSpec) -> list[Example]:
    examples = [Example(text, agent.name) for text in agent.examples]
    if is_keywords_only(agent) or agent.name == FALLBACK or not (agent.examples or agent.description):
        return examples
    derived = [Example(_NAME_BREAK.sub(" ", agent.name).lower(), agent.name, Source.NAME)]
    for piece in _PHRASE_END.split(agent.description):
        phrase = piece.strip(" .")
        if phrase:
            derived.append(Example(phrase, agent.name, Source.DESCRIPTION))
    return derived + examples
