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
from routing.classify.intent import Candidate, Intent, RoutingQuery, Stage
from routing.classify.stages import LocalResult, LocalStages, route_locally
from routing.health.calls import CallHealth

# Within these, the quick stages take about as long as the hop to a thread and back, so they run on the event loop.
ON_LOOP_CHARS = 200
ON_LOOP_KEYWORDS = 500


async def classify(
    query: RoutingQuery,
    model: Classifier[Any] | None,
    health: CallHealth | None = None,
    threads: Executor | None = None,
) -> list[Intent]:
    """One intent for each request in the message."""
    with telemetry.step("classify") as step:
        intents = with_caution(query, await _decide(query, model, health, threads))
        first = intents[0]
        step.set({"hub.intent": first.agent, "hub.confidence": first.confidence, "hub.stage": first.stage.value})
        return intents


async def _decide(
    query: RoutingQuery, model: Classifier[Any] | None, health: CallHealth | None, threads: Executor | None
) -> list[Intent]:
    if query.named:
        return [Intent(query.named, 1.0, Stage.NAMED, "The caller named this agent.", (Candidate(query.named, 1.0),))]
    local = await _route_locally(query, model, threads)
    if llm_router.is_needed(local):
        return await llm_router.reconsider(query, local, health)
    return local.intents


async def _route_locally(query: RoutingQuery, model: Classifier[Any] | None, threads: Executor | None) -> LocalResult:
    loop = asyncio.get_running_loop()
    keywords = sum(len(agent.keywords) for agent in query.agents.values())
    if len(query.text) > ON_LOOP_CHARS or keywords > ON_LOOP_KEYWORDS:
        return await loop.run_in_executor(threads, contextvars.copy_context().run, route_locally, query, model)
    stages = LocalStages(query, model)
    if decided := stages.run_quick():
        return decided
    return await loop.run_in_executor(threads, contextvars.copy_context().run, stages.run_rest)
