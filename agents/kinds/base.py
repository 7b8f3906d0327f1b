import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agents.base import TEST_MESSAGE, THE_HUB, Agent, Progress, Turn
from agents.config.spec import AgentSpec, ProviderSpec
from agents.errors import AgentError, Fault, Refusal
from agents.files import File
from agents.support import idle_timeout
from agents.tools.registry import RegisteredTool

Providers = Mapping[str, ProviderSpec]
# What the agent at a `url` says about itself: its `description`, `examples` and `accepts`.
AgentCard = dict[str, Any]

# This key is in `Turn.state` while a remote agent's task waits for the user's answer.
AWAITS_ANSWER = "hub.awaits_answer"
# An agent that reports progress is watched for this many times the trial's patience, so that a stall still shows.
_WATCHED_FOR = 1.25


@dataclass(frozen=True)
class TrialResult:
    """What the hub saw when it tried an agent out."""

    seen: str
    # False when the hub could not safely make it answer.
    answered: bool = True
    warning: str = ""


class Kind:
    """One way of making an agent from its configuration."""

    label: str
    # The fields of an `AgentSpec` that mean something to this kind and not to all.
    fields: tuple[str, ...]
    # Whether an instance is kept for each id, with `start` and `stop`. Otherwise each turn gets a new one.
    stateful = False
    remote = False
    has_card = False
    # Whether the hub itself asks a model for it. Such an agent has a provider, a model and a cost for each call, can
    # go on with a reply, and keeps no state that its turns could race over.
    calls_model = False
    # What `doctor` suggests when its server does not understand a request.
    url_advice = ""
    # Whether `try_out` is so harmless that the hub may do it without an operator.
    can_test_unasked = False

    def check(self, spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
        """Each field that is wrong, with the reason."""
        raise NotImplementedError

    def build(self, agent_id: str, spec: AgentSpec, providers: Providers) -> Agent:
        raise NotImplementedError

    async def check_health(self, spec: AgentSpec, providers: Providers) -> AgentCard | None:
        """Raise an `AgentError` if the agent is not well. This runs in the background, and must cost nothing."""
        raise NotImplementedError

    async def try_out(self, spec: AgentSpec, providers: Providers, tools: Sequence[RegisteredTool]) -> TrialResult:
        """Test the agent as thoroughly as can be done without side effects. It may cost a few tokens."""
        raise NotImplementedError


class RemoteKind(Kind):
    """Its agents run elsewhere, at a `url`."""

    remote = True

    def check(self, spec: AgentSpec, providers: Providers) -> Iterator[tuple[str, str]]:
        if not spec.url:
            yield "url", "is required"

    async def try_out(self, spec: AgentSpec, providers: Providers, tools: Sequence[RegisteredTool]) -> TrialResult:
        if spec.side_effects:
            await self.check_health(spec, providers)
            return TrialResult("its server answers. It has side effects, so it was sent no message", answered=False)
        return await _send_test_message(self.build(spec.name, spec, providers), spec.timeout)


async def _send_test_message(agent: Agent, timeout: float) -> TrialResult:
    pieces = agent.reply(Turn(TEST_MESSAGE, conversation=uuid.uuid4().hex, caller=THE_HUB))
    answered = False
    try:
        async for piece in pieces:
            if isinstance(piece, Progress):
                return await _watch_progress(pieces, timeout, answered=answered)
            answered |= _is_answer(piece)
    except Refusal:
        return TrialResult("it read a test message, and declined it")
    finally:
        if isinstance(pieces, AsyncGenerator):
            await pieces.aclose()
    return _ended(answered=answered)


async def _watch_progress(pieces: AsyncIterator[object], timeout: float, *, answered: bool) -> TrialResult:
    """Follow the rest of a reply for a while. The agent passes if it is still working by then."""
    trial_clock, silence = idle_timeout.current(), idle_timeout.IdleTimeout(timeout)
    seconds = _WATCHED_FOR * (trial_clock.seconds or timeout)
    try:
        with trial_clock.paused():
            async with asyncio.timeout(seconds), silence.watch():
                async for piece in pieces:
                    answered |= _is_answer(piece)
                    silence.reset()
    except TimeoutError:
        if silence.expired:
            raise AgentError(Fault.TIMEOUT, f"it reported progress, and was then silent for {timeout:g} s") from None
        return TrialResult(f"it reported progress on a test message, and was stopped after {seconds:g} s of work")
    return _ended(answered=answered)


def _is_answer(piece: object) -> bool:
    if isinstance(piece, str):
        return bool(piece.strip())
    if not isinstance(piece, File | Progress):
        raise AgentError(Fault.BAD_REPLY, f"the agent gave {type(piece).__name__}, not text")
    return isinstance(piece, File)


def _ended(*, answered: bool) -> TrialResult:
    if not answered:
        raise AgentError(Fault.BAD_REPLY, "its reply to a test message was empty")
    return TrialResult("it answered a test message")
