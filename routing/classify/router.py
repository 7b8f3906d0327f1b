"""The stages of classification, in order. It always finds an intent, and never calls an agent."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

from agents import telemetry
from agents.base import FALLBACK
from routing.classify import keywords
from routing.classify.intent import Candidate, Intent, Query, Stage
from routing.classify.local import LocalModel

_pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1), thread_name_prefix="classify")


async def classify(query: Query, model: LocalModel | None) -> list[Intent]:
    with telemetry.step("classify") as step:
        intent = await _decide(query, model)
        step.set({"hub.intent": intent.agent, "hub.confidence": intent.confidence, "hub.stage": intent.stage.value})
        return [intent]


async def _decide(query: Query, model: LocalModel | None) -> Intent:
    if query.named:
        return Intent(query.named, 1.0, Stage.NAMED, "The caller named this agent.", (Candidate(query.named, 1.0),))
    with telemetry.step("classify keyword"):
        if intent := keywords.classify(query):
            return intent
    if not model:
        return Intent(FALLBACK, 0.0, Stage.KEYWORD, "No keyword matched, and no agent has examples.")
    with telemetry.step("classify local"):
        return await asyncio.get_running_loop().run_in_executor(_pool, model.classify, query.text, query.agents)
