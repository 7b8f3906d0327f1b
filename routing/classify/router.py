"""The router takes a message through the stages: named agent, keywords, local model, splitting, follow-up, LLM router.

It always finds an intent, and never calls an agent. Whatever reads a message or its history runs on a thread.
"""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypeVar

from agents.support import telemetry
from routing.classify import llm_router
from routing.classify.caution import with_caution
from routing.classify.classifier import Classifier
from routing.classify.encoder import Encoder
from routing.classify.intent import Candidate, Intent, RoutingQuery, Stage
from routing.classify.stages import LocalResult, route_locally
from routing.health.calls import CallHealth

T = TypeVar("T")


async def classify(
    query: RoutingQuery,
    classifier: Classifier | None,
    health: CallHealth | None = None,
    threads: Executor | None = None,
    encoder: Encoder | None = None,
) -> list[Intent]:
    """Return one intent for each request in the message."""
    with telemetry.step("classify") as step:
        if query.named:
            intents = [_named(query.named)]
        else:
            local, intents = await off_loop(threads, _decide_locally, query, classifier, encoder)
            if not intents:
                reconsidered = await llm_router.reconsider(query, local, health)
                intents = await off_loop(threads, with_caution, query, reconsidered, encoder)
        first = intents[0]
        step.set({"hub.intent": first.agent, "hub.confidence": first.confidence, "hub.stage": first.stage.value})
        return intents


async def off_loop(threads: Executor | None, function: Callable[..., T], *args: Any) -> T:
    """Run the function on one of the threads, inside the current span."""
    context = contextvars.copy_context()
    return await asyncio.get_running_loop().run_in_executor(threads, context.run, function, *args)


def _named(agent: str) -> Intent:
    return Intent(agent, 1.0, Stage.NAMED, "The caller named this agent.", (Candidate(agent, 1.0),))


def _decide_locally(
    query: RoutingQuery, classifier: Classifier | None, encoder: Encoder | None
) -> tuple[LocalResult, list[Intent]]:
    """Return the local stages' result and the final intents. There are none yet if the LLM router must be asked."""
    local = route_locally(query, classifier)
    if llm_router.should_ask(query, local):
        return local, []
    return local, with_caution(query, local.intents, encoder)
