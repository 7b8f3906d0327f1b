"""Whom a conversation is with, when the hub has no record of it and only the client's history to go by."""

import asyncio
from dataclasses import replace

from agents.base import FALLBACK
from routing.classify.intent import PreviousAgent, RoutingQuery
from routing.classify.local import LocalModel
from routing.classify.stages import LocalStages

TURNS = 4


async def infer_previous(query: RoutingQuery, model: LocalModel | None) -> PreviousAgent | None:
    def route_again() -> PreviousAgent | None:
        previous = None
        for text in [message.text for message in query.history if message.role == "user"][-TURNS:]:
            agent = LocalStages(replace(query, text=text, previous=previous), model).run().intents[-1].agent
            previous = previous if agent == FALLBACK else PreviousAgent(agent)
        return previous and PreviousAgent.after(previous.agent, query.history[-1].text)

    return await asyncio.to_thread(route_again)
