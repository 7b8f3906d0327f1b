"""Puts assignments to the agents' default model."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from django.conf import settings

from agents.errors import AgentError, Fault, Refusal
from agents.kinds.llm.model_call import ModelCall
from agents.kinds.llm.provider import endpoint, has_default_model
from agents.support.secrets import loggable
from agents.usage import Usage
from routing.errors import Invalid
from routing.learning.drafting import prompt, reply
from routing.learning.drafting.prompt import Assignment
from routing.learning.drafting.reply import UnusableReply, Written

AT_ONCE = 4
# For one assignment, with its second try.
SECONDS = 180
# A model that reasons spends some of these before it answers.
MAX_TOKENS = 8000
MAX_REPLY_CHARS = 200_000


@dataclass
class Answers:
    """This holds, by agent, what the model wrote or why it failed."""

    written: dict[str, Written] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def name() -> str:
    return settings.HUB_AGENT_MODEL


def require_configured() -> None:
    if not has_default_model() or not name():
        raise Invalid(
            "No model is set to write examples. Set OPENROUTER_API_KEY, or HUB_LLM_BASE_URL and HUB_AGENT_MODEL for "
            "any other provider, in the environment or in .env. A running hub then needs a restart."
        )


async def ask_all(assignments: Sequence[Assignment]) -> Answers:
    """Put each assignment to the model. One that fails does not lose the others."""
    slots = asyncio.Semaphore(AT_ONCE)

    async def answer_or_cause(assignment: Assignment) -> Written | str:
        try:
            async with slots, asyncio.timeout(SECONDS):
                return await _ask_twice(assignment)
        except TimeoutError:
            return f"{name()} did not finish in {SECONDS} s"
        except UnusableReply as error:
            return f"{name()} gave no usable reply in two tries: {error}"
        except Refusal as refusal:
            return f"{name()} declined: {loggable(refusal.detail or str(refusal))}"
        except AgentError as error:
            cause = f"{name()} failed: {loggable(str(error))}"
            if error.fault is Fault.NOT_FOUND:
                cause += ". Set HUB_AGENT_MODEL to a model that the default provider has"
            return cause

    results = await asyncio.gather(*map(answer_or_cause, assignments))
    answers = Answers()
    for assignment, result in zip(assignments, results, strict=True):
        if isinstance(result, Written):
            answers.written[assignment.agent] = result
        else:
            answers.failures[assignment.agent] = result
    return answers


async def _ask_twice(assignment: Assignment) -> Written:
    try:
        return await _ask(assignment)
    except UnusableReply as error:
        return await _ask(assignment, problem=str(error))


async def _ask(assignment: Assignment, problem: str = "") -> Written:
    defaults = {"response_format": prompt.response_format(assignment), "max_tokens": MAX_TOKENS}
    call = ModelCall(endpoint(None), name(), prompt.transcript(assignment, problem), Usage(), defaults=defaults)
    text = ""
    try:
        async with aclosing(call.stream()) as deltas:
            async for delta in deltas:
                text += delta.text
                if len(text) > MAX_REPLY_CHARS:
                    raise UnusableReply("it was far too long")
    except AgentError as error:
        if error.fault is not Fault.TRUNCATED:
            raise
        try:
            return reply.read(text, assignment)
        except UnusableReply:
            raise UnusableReply("it ran out of tokens before it was complete") from None
    return reply.read(text, assignment)
