"""The LLM router asks a cheap model about the messages that the local one is unsure of."""

import asyncio
import logging
import re
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise

from django.conf import settings

from agents.base import FALLBACK
from agents.errors import AgentError, Fault, Refusal
from agents.support import quoting, telemetry
from agents.support.secrets import loggable, redact
from agents.support.text import excerpt, storable
from routing.breaker.rules import CallResult
from routing.classify import llm_prompt, router_model, split
from routing.classify.caution import switches_to_act
from routing.classify.intent import Intent, RouterQuestion, RoutingQuery, Stage
from routing.classify.llm_prompt import MalformedAnswer, RouterAnswer
from routing.classify.stages import LocalResult
from routing.health.calls import BadCall, CallHealth
from routing.marks import storing

RETRY_UNDER = 0.6

logger = logging.getLogger(__name__)


def should_ask(query: RoutingQuery, local: LocalResult) -> bool:
    """Only the model can tell, in any language, whether a switch to an agent that can act is meant."""
    if _may_be_private(query, local):
        return False
    return is_needed(local) or (switches_to_act(query, local.intents[0]) and router_model.is_on())


def is_needed(local: LocalResult) -> bool:
    """Return whether the local stages are unsure of the agent."""
    if all(intent.stage is Stage.KEYWORD and intent.agent != FALLBACK for intent in local.intents):
        return False
    describable = any(agent.description or agent.examples for name, agent in local.among.items() if name != FALLBACK)
    threshold = settings.HUB_ROUTER_THRESHOLD
    return (local.certainty < threshold or threshold == 1) and describable and router_model.is_on()


def _may_be_private(query: RoutingQuery, local: LocalResult) -> bool:
    """Return whether the best local guess, for any part of the message, is a private agent."""
    guesses = {agent for intent in local.intents for agent in (intent.agent, intent.best, intent.overruled)}
    return any(query.agents[agent].private for agent in guesses & query.agents.keys())


async def reconsider(query: RoutingQuery, local: LocalResult, health: CallHealth | None) -> list[Intent]:
    """Return the model's choice. Whenever it has none, the local verdict stands."""
    spec, call = router_model.spec(), query.router_call
    with telemetry.step("classify llm") as step:
        permit = await health.breakers.admit(spec) if health else None
        if health and not permit:
            call.result = "skipped"
            return _standing(local, "its breaker is open")
        answers: list[RouterAnswer] = []
        result = CallResult()
        call.result = "cancelled"
        started = time.perf_counter()
        try:
            failure = await _ask(query, local, answers)
            if answers:
                call.result, result = "answered", CallResult(failed=False)
                if is_needed(local):  # there is nothing to learn from a second opinion on what was clear
                    call.local, call.found_parts = local.intents, answers[-1].has_several_requests
                if health:
                    await health.answered(spec.name)
                return _intents(query, local, answers[-1])
            call.result = failure.fault.value if isinstance(failure, AgentError) else "refused"
            step.fail(call.result)
            result = await _report(query, local, failure, health)
            return _standing(local, "it declined" if call.result == "refused" else call.result.replace("_", " "))
        finally:
            call.ms = round((time.perf_counter() - started) * 1000, 2)
            if health and permit:
                await health.breakers.settle(spec, permit, result)


async def _ask(query: RoutingQuery, local: LocalResult, answers: list[RouterAnswer]) -> AgentError | Refusal:
    """Add each valid answer to `answers`, so that a first one outlasts a retry that fails. Returns the last error."""
    text = _text_to_route(query, local)
    may_switch = any(query.is_switch_to(agent) for agent in local.among if agent in query.acting)
    hint = ""
    try:
        async with asyncio.timeout(settings.HUB_ROUTER_TIMEOUT):
            for _ in range(2):
                question = llm_prompt.transcript(text, local.among, query.history, hint, may_switch=may_switch)
                call = router_model.model_call(question, local.among, query.usage)
                asked = RouterQuestion(question.system, text, query.history, bool(hint), may_switch, call.report)
                query.router_call.questions.append(asked)
                try:
                    answers.append(await router_model.answer_to(call, local.among))
                except MalformedAnswer as error:
                    hint = llm_prompt.hint_after(error)
                    continue
                if answers[-1].confidence >= RETRY_UNDER:
                    break
                hint = f'You first chose "{answers[-1].agent}" but were unsure. Look again, with the examples.'
    except TimeoutError:
        return AgentError(Fault.TIMEOUT, f"no answer in {settings.HUB_ROUTER_TIMEOUT:g} s (HUB_ROUTER_TIMEOUT)")
    except (AgentError, Refusal) as error:
        return error
    return AgentError(Fault.UNUSABLE, "it did not answer with the JSON that it was asked for")


def _text_to_route(query: RoutingQuery, local: LocalResult) -> str:
    """The model is not shown quoted or pasted text, which therefore cannot steer it.

    If there is nothing else, the agents that can act are not on its list.
    """
    passage = local.passage
    text = quoting.unquoted(passage.masked, " [quoted text] ") if passage.words else excerpt(query.text, 1000)
    return text + " [with pasted text]" if len(passage.masked) < len(query.text) else text


async def _report(
    query: RoutingQuery, local: LocalResult, failure: AgentError | Refusal, health: CallHealth | None
) -> CallResult:
    """A rejection may be this one message's doing, so it counts only once the hub's own is rejected too."""
    if isinstance(failure, AgentError):
        fault, words, retry_after = failure.fault, str(failure), failure.retry_after
    else:
        fault, words, retry_after = Fault.REJECTED, failure.detail, 0
    detail = storing.stored_text(loggable(words), query.marks)
    logger.warning("The router model failed (%s): %s", fault, detail or "not logged")
    if not health:
        return CallResult()
    call = BadCall(fault, query.owner, detail, refused=isinstance(failure, Refusal))
    failed = await health.went_wrong(router_model.spec(), call, partial(router_model.try_out, local.among))
    return CallResult(failed=True, retry_after=retry_after) if failed else CallResult()


def _standing(local: LocalResult, trouble: str) -> list[Intent]:
    note = f"The router model did not help ({trouble})."
    return [replace(intent, reason=f"{intent.reason} {note}") for intent in local.intents]


def _intents(query: RoutingQuery, local: LocalResult, answer: RouterAnswer) -> list[Intent]:
    first = local.intents[0]
    reason = excerpt(storable(redact(answer.reasoning or "")), 400) or "The router model chose this agent."
    intent = Intent(answer.agent, answer.confidence, Stage.LLM, reason, first.candidates, subject=first.subject)
    intent = replace(intent, vouched_for=answer.user_is_asking is True)
    if answer.user_is_asking is False and answer.agent in query.acting:
        intent = replace(intent, inferred=True)
    if clauses := _clauses(local.passage.masked, answer, intent):
        return split.shares(query, local.passage, clauses)
    if len(local.intents) > 1 and answer.has_several_requests:
        # Both see several requests, and only the local cut can be used.
        vouched_for = intent.vouched_for and first.agent == answer.agent
        return [replace(first, vouched_for=vouched_for, inferred=intent.inferred), *local.intents[1:]]
    subject = first.subject if len(local.intents) == 1 else ""
    return [replace(intent, overruled=first.agent if first.agent != answer.agent else "", subject=subject)]


def _clauses(masked: str, answer: RouterAnswer, intent: Intent) -> list[split.RoutedClause]:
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
        split.RoutedClause(start, end, replace(intent, agent=part.agent), None)
        for start, end, part in zip(starts, ends, parts, strict=True)
    ]
