"""Agents behind A2A. Their cards tell the router what they are for."""

from contextlib import suppress

from agents.base import Agent
from agents.config import placeholders
from agents.config.spec import MAX_DESCRIPTION_CHARS, MAX_EXAMPLE_CHARS, AgentSpec
from agents.files import check_pattern
from agents.kinds.a2a.agent import A2AAgent
from agents.kinds.a2a.card import read_card
from agents.kinds.a2a.wire import A2ACard
from agents.kinds.base import AgentCard, Providers, RemoteKind
from agents.kinds.shared_history import HistorySharingAgent
from agents.support.text import excerpt, storable

MAX_EXAMPLES = 200
MAX_FILE_TYPES = 100
# With these a card says that it reads text and data parts. Such an agent may well ignore a file of the same type.
_NOT_FILES = ("text/plain", "application/json")


class A2AKind(RemoteKind):
    label = "A2A: an agent with an agent card"
    fields = ("url", "headers", "share_history", "trusted", "accepts", "tools")
    has_card = True

    def build(self, agent_id: str, spec: AgentSpec, providers: Providers) -> Agent:
        agent = A2AAgent(agent_id, spec.url, spec.headers)
        if spec.share_history:
            return HistorySharingAgent(agent)
        return agent

    async def check_health(self, spec: AgentSpec, providers: Providers) -> AgentCard:
        card = await read_card(spec.url, placeholders.fill_all(spec.headers, placeholders.values(spec.name, None)))
        texts = [text for skill in card.skills for text in skill.examples or [skill.description] if text.strip()]
        examples = [storable(excerpt(text, MAX_EXAMPLE_CHARS)) for text in texts[:MAX_EXAMPLES]]
        description = storable(excerpt(card.description, MAX_DESCRIPTION_CHARS))
        return {"url": spec.url, "description": description, "examples": examples, "accepts": _file_types(card)}


def _file_types(card: A2ACard) -> list[str]:
    types = []
    for mode in [*card.default_input_modes, *(mode for skill in card.skills for mode in skill.input_modes)]:
        with suppress(ValueError):
            types.append(check_pattern(mode.partition(";")[0].strip()))
    return [each for each in dict.fromkeys(types) if each not in _NOT_FILES][:MAX_FILE_TYPES]
