"""Which price applies to whom."""

import hashlib
from collections.abc import Collection, Mapping

from django.conf import settings

from agents.base import TASK
from agents.config.spec import AgentSpec, Price
from agents.kinds.registry import KINDS, calls_default_provider
from routing.classify import router_model
from routing.classify.router_model import ROUTER


def prices_of(agents: Collection[AgentSpec]) -> dict[str, Price]:
    """The router and `task` have no entry in hub.yaml, so they take the price of an agent on the same model."""
    prices = {agent.name: agent.price for agent in agents if agent.price}
    on_default_provider = [agent for agent in agents if calls_default_provider(agent)]
    by_model = {agent.model or settings.HUB_AGENT_MODEL: agent.price for agent in on_default_provider if agent.price}
    if settings.HUB_AGENT_MODEL in by_model:
        prices[TASK] = by_model[settings.HUB_AGENT_MODEL]
    router_price = settings.HUB_ROUTER_PRICE or by_model.get(router_model.name())
    if router_price:
        prices[ROUTER] = router_price
    return prices


def models_without_price(agents: Mapping[str, AgentSpec], provider_urls: Mapping[str, str]) -> dict[str, str]:
    """For each `llm` agent among them, a digest that changes with its model or its provider's address."""
    digests = {}
    for name, agent in agents.items():
        if KINDS[agent.kind].calls_model:
            address = provider_urls.get(agent.provider, settings.HUB_LLM_BASE_URL)
            model = f"{address} {agent.model or settings.HUB_AGENT_MODEL}"
            digests[name] = hashlib.sha256(model.encode()).hexdigest()
    return digests
