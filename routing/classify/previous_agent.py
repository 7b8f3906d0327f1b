"""Whom a conversation is with, when the hub has no record of it and only the client's history to go by."""

import asyncio
from dataclasses import replace
from typing import Any

from agents.base import FALLBACK
from agents.support.quoting import ends_of
from routing.classify.classifier import Classifier
from routing.classify.intent import PreviousAgent, RoutingQuery
from routing.classify.stages import route_locally

TURNS = 4


async def infer_previous(query: RoutingQuery, model: Classifier[Any] | None) -> PreviousAgent | None:
    def route_again() -> PreviousAgent | None:
        previous = None
        for text in [message.text for message in query.history if message.role == "user"][-TURNS:]:
            agent = route_locally(replace(query, text=ends_of(text), previous=previous), model).intents[-1].agent
            previous = previous if agent == FALLBACK else PreviousAgent(agent)
        return previous and PreviousAgent.after(previous.agent, query.history[-1].text)

    return await asyncio.to_thread(route_again)
