"""Classification: named agent, keywords, local model, splitting, follow-up, LLM router.

It always finds an intent, and never calls an agent.
"""

import asyncio
import contextvars
from concurrent.futures import Executor
from typing import Any

from agents.support import telemetry
from routing.classify import llm_router
from routing.classify.caution import with_caution
from routing.classify.classifier import Classifier
from routing.classify.encoder import Encoder
from routing.classify.intent import Candidate, Intent, RoutingQuery, Stage
from routing.classify.stages import LocalResult, LocalStages, route_locally
from routing.health.calls import CallHealth
from routing.support.sized_work import run_by_size

# Within these, the quick stages take about as long as the hop to a thread and back, so they run on the event loop.
ON_LOOP_CHARS = 200
ON_LOOP_KEYWORDS = 500


async def classify(
    query: RoutingQuery,
    model: Classifier[Any] | None,
    health: CallHealth | None = None,
    threads: Executor | None = None,
    *,
    is_alone: bool = False,
    encoder: Encoder | None = None,
) -> list[Intent]:
    """One intent for each request in the message. `is_alone` says that no other request is in flight."""
    with telemetry.step("classify") as step:
        if query.named:
            intents = [_named(query.named)]
        else:
            query.effort.renew_overdraft()  # it may have been routed once already
            local = await _route_locally(query, model, threads, is_alone)
            intents = local.intents
            if llm_router.should_ask(query, local):
                intents = await llm_router.reconsider(query, local, health)
        intents = await run_by_size(len(query.text), with_caution, query, intents, encoder)
        first = intents[0]
        step.set({"hub.intent": first.agent, "hub.confidence": first.confidence, "hub.stage": first.stage.value})
        return intents


def _named(agent: str) -> Intent:
    return Intent(agent, 1.0, Stage.NAMED, "The caller named this agent.", (Candidate(agent, 1.0),))


async def _route_locally(
    query: RoutingQuery, model: Classifier[Any] | None, threads: Executor | None, is_alone: bool
) -> LocalResult:
    loop = asyncio.get_running_loop()
    keywords = sum(len(agent.keywords) for agent in query.agents.values())
    if len(query.text) > ON_LOOP_CHARS or keywords > ON_LOOP_KEYWORDS:
        return await loop.run_in_executor(threads, contextvars.copy_context().run, route_locally, query, model)
    stages = LocalStages(query, model)
    if decided := stages.run_quick():
        return decided
    # The encoder takes a few milliseconds over a short message, and waking a thread adds to that. Nobody else waits.
    if is_alone and stages.cuts.count <= 1:
        return stages.run_rest()
    return await loop.run_in_executor(threads, contextvars.copy_context().run, stages.run_rest)
