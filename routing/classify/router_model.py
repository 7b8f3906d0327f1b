"""This names the model that the LLM router uses, and puts one question to it."""

from collections.abc import Iterable, Mapping
from contextlib import aclosing

from django.conf import settings

from agents.base import TEST_MESSAGE
from agents.config.spec import AgentSpec
from agents.errors import AgentError, Fault
from agents.kinds.base import TrialResult
from agents.kinds.llm import dialects
from agents.kinds.llm.model_call import ModelCall
from agents.kinds.llm.provider import default_is_openrouter, endpoint, has_default_model
from agents.kinds.llm.transcript import Transcript
from agents.usage import Usage
from routing.classify import llm_prompt
from routing.classify.llm_prompt import MalformedAnswer
from routing.support import names

ROUTER = names.ROUTER
AT_OPENROUTER = "~google/gemini-flash-latest"
# A model that reasons spends these before it answers.
MAX_TOKENS = 4000
MAX_REPLY_CHARS = 20_000


def name() -> str:
    """Another provider is sure to have only the model that the agents use."""
    return settings.HUB_ROUTER_MODEL or (AT_OPENROUTER if default_is_openrouter() else settings.HUB_AGENT_MODEL)


def is_on() -> bool:
    return name().lower() != "none" and has_default_model()


def with_router(agents: Iterable[str]) -> list[str]:
    """Return the names of all that has a breaker."""
    return [*agents, ROUTER] if is_on() else list(agents)


def spec() -> AgentSpec:
    return AgentSpec.model_construct(name=ROUTER, timeout=settings.HUB_ROUTER_TIMEOUT)


async def ask(question: Transcript, agents: Mapping[str, AgentSpec], usage: Usage) -> llm_prompt.RouterAnswer:
    """Ask the model once. Raise `MalformedAnswer` for a reply that cannot be used."""
    return await answer_to(model_call(question, agents, usage), agents)


def model_call(question: Transcript, agents: Mapping[str, AgentSpec], usage: Usage) -> ModelCall:
    where = endpoint(None)
    defaults = {"response_format": llm_prompt.response_format(agents), "temperature": 0, "max_tokens": MAX_TOKENS}
    if name() == AT_OPENROUTER or dialects.dialect_of(where.base_url, where.api, name()).reasons:
        defaults["reasoning_effort"] = "low"  # a caller is waiting
    configured = settings.HUB_ROUTER_PARAMETERS
    if "reasoning" in configured:  # OpenRouter's own spelling, which must not be contradicted
        defaults.pop("reasoning_effort", None)
    return ModelCall(where, name(), question, usage, defaults=defaults, configured=configured)


async def answer_to(call: ModelCall, agents: Mapping[str, AgentSpec]) -> llm_prompt.RouterAnswer:
    reply = ""
    try:
        async with aclosing(call.stream()) as deltas:
            async for delta in deltas:
                reply += delta.text
                if len(reply) > MAX_REPLY_CHARS:
                    raise MalformedAnswer("it was far too long")
    except AgentError as error:
        if error.fault is not Fault.TRUNCATED:  # what there is of it may still be read, or retried
            raise
    return llm_prompt.read(reply, agents)


async def try_out(agents: Mapping[str, AgentSpec]) -> TrialResult:
    """Route a message of the hub's own, with the second try that any message gets."""
    hint = ""
    for _ in range(2):
        try:
            await ask(llm_prompt.transcript(TEST_MESSAGE, agents, (), hint), agents, Usage())
        except MalformedAnswer as error:
            problem, hint = error, llm_prompt.hint_after(error)
        else:
            return TrialResult(f"{name()} routed a test message")
    raise AgentError(Fault.UNUSABLE, f"{name()} gave no usable answer: {problem}")
