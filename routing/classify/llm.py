"""The LLM router: a cheap model for the messages that the local one is unsure of."""

import asyncio
import logging
import re
from contextlib import aclosing
from dataclasses import replace
from itertools import pairwise

from django.conf import settings

from agents import quoting, telemetry
from agents.base import FALLBACK
from agents.errors import AgentError, Fault, Refusal
from agents.llm.client import complete
from agents.llm.provider import endpoint, has_default_model
from agents.secrets import redact
from agents.spec import AgentSpec
from agents.text import excerpt, storable
from routing.breaker.board import Breakers
from routing.breaker.rules import Result
from routing.classify import llm_prompt, split
from routing.classify.intent import Intent, Query, Stage
from routing.classify.llm_prompt import Answer, Malformed
from routing.classify.stages import Verdict

# Its breaker's name. No agent can have it.
ROUTER = "(router)"
RETRY_UNDER = 0.6
MAX_REPLY_CHARS = 20_000

logger = logging.getLogger(__name__)


def is_on() -> bool:
    return settings.HUB_ROUTER_MODEL.lower() != "none" and has_default_model()


def is_needed(verdict: Verdict) -> bool:
    if all(intent.stage is Stage.KEYWORD and intent.agent != FALLBACK for intent in verdict.intents):
        return False
    describable = any(agent.description or agent.examples for name, agent in verdict.among.items() if name != FALLBACK)
    threshold = settings.HUB_ROUTER_THRESHOLD
    return (verdict.certainty < threshold or threshold == 1) and describable and is_on()


async def reconsider(query: Query, verdict: Verdict, breakers: Breakers | None) -> list[Intent]:
    """The model's choice. Whenever it has none, the local verdict stands."""
    guarded = AgentSpec.model_construct(name=ROUTER, timeout=settings.HUB_ROUTER_TIMEOUT)
    with telemetry.step("classify llm") as step:
        permit = await breakers.admit(guarded) if breakers else None
        if breakers and not permit:
            return _standing(verdict, "its breaker is open")
        answers: list[Answer] = []
        result = Result()
        try:
            await _ask(query, verdict, answers)
            result = Result(failed=False)
        except AgentError as error:
            detail = excerpt(str(error), 300) if settings.HUB_LOG_TEXT else "not logged"
            logger.warning("The router model failed (%s): %s", error.fault, detail)
            step.fail(error.fault)
            # The hub writes and bounds these requests, so any that the provider rejects is the router's trouble.
            result = result if answers else Result(True, error.retry_after)
            trouble = error.fault.replace("_", " ")
        except Refusal:
            trouble = "it declined"
        finally:
            if breakers and permit:
                await breakers.settle(guarded, permit, result)
        return _intents(query, verdict, answers[-1]) if answers else _standing(verdict, trouble)


async def _ask(query: Query, verdict: Verdict, answers: list[Answer]) -> None:
    """Add each valid answer to `answers`, so that a first one is not lost with a retry that fails."""
    hint = ""
    try:
        async with asyncio.timeout(settings.HUB_ROUTER_TIMEOUT):
            for _ in range(2):
                try:
                    answers.append(llm_prompt.read(await _call(query, verdict, hint), verdict.among))
                    if answers[-1].confidence >= RETRY_UNDER:
                        return
                    hint = f'You first chose "{answers[-1].agent}" but were unsure. Look again, with the examples.'
                except Malformed as error:
                    hint = f"Your first reply could not be used: {error}. Reply with only the JSON object."
    except TimeoutError:
        raise AgentError(Fault.TIMEOUT, f"no answer in {settings.HUB_ROUTER_TIMEOUT:g} s") from None
    if not answers:
        raise AgentError(Fault.BAD_REPLY, hint)


async def _call(query: Query, verdict: Verdict, hint: str) -> str:
    # The model is not shown quoted or pasted text, which therefore cannot steer it. If there is nothing
    # else, the agents that can act are not on its list.
    passage = verdict.passage
    text = quoting.unquoted(passage.masked, " [quoted text] ") if passage.words else excerpt(query.text, 1000)
    text += " [with pasted text]" if len(passage.masked) < len(query.text) else ""
    request = {
        "model": settings.HUB_ROUTER_MODEL,
        "messages": llm_prompt.messages(text, verdict.among, query.history, hint),
        "response_format": llm_prompt.response_format(verdict.among),
        "temperature": 0,
        "max_tokens": 1000,
    }
    if (where := endpoint(None)).is_openrouter:
        request["provider"] = {"require_parameters": True}
    reply = ""
    try:
        async with aclosing(complete(where, request, query.usage)) as deltas:
            async for delta in deltas:
                if len(reply := reply + (delta.content or "")) > MAX_REPLY_CHARS:
                    raise Malformed("it was far too long")
    except AgentError as error:
        if error.fault is not Fault.TRUNCATED:  # what there is of it may still be read, or retried
            raise
    return reply


def _standing(verdict: Verdict, trouble: str) -> list[Intent]:
    note = f"The router model did not help ({trouble})."
    return [replace(intent, reason=f"{intent.reason} {note}") for intent in verdict.intents]


def _intents(query: Query, verdict: Verdict, answer: Answer) -> list[Intent]:
    local = verdict.intents[0]
    reason = excerpt(storable(redact(answer.reasoning or "")), 400) or "The router model chose this agent."
    intent = Intent(answer.agent, answer.confidence, Stage.LLM, reason, local.candidates, subject=local.subject)
    if clauses := _clauses(verdict.passage.masked, answer, intent):
        return split.shares(query.text, verdict.passage, clauses)
    if len(verdict.intents) > 1 and len({part.agent for part in answer.parts or ()}) > 1:
        return verdict.intents  # both see several requests, and only the local cut can be used
    subject = local.subject if len(verdict.intents) == 1 else ""
    return [replace(intent, overruled=local.agent if local.agent != answer.agent else "", subject=subject)]


def _clauses(masked: str, answer: Answer, intent: Intent) -> list[split.Clause]:
    """The model only says where to cut. Agents get the user's words, never the model's."""
    parts = (answer.parts or [])[: split.MAX_PARTS]
    if len({part.agent for part in parts}) < 2:
        return []
    starts = [0]
    for before, part in pairwise(parts):
        opening = r"\s+".join(map(re.escape, part.text.partition("[")[0].split()[:4]))
        earliest = starts[-1] + max(len(before.text.partition("[")[0]) // 2, 1)
        if not opening or not (found := re.compile(opening, re.IGNORECASE).search(masked, earliest)):
            return []
        if split.end_before(masked, found.start()) == found.start():  # not between two clauses
            return []
        starts.append(found.start())
    ends = [*(split.end_before(masked, start) for start in starts[1:]), len(masked)]
    return [
        split.Clause(start, end, replace(intent, agent=part.agent), None)
        for start, end, part in zip(starts, ends, parts, strict=True)
    ]
