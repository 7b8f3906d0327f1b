import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agents.base import TEST_MESSAGE, THE_HUB, Agent, Turn
from agents.config.spec import AgentSpec, ProviderSpec
from agents.errors import AgentError, Fault, Refusal
from agents.files import File
from agents.tools.registry import RegisteredTool

Providers = Mapping[str, ProviderSpec]
# What the agent at a `url` says about itself: its `description`, `examples` and `accepts`.
AgentCard = dict[str, Any]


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
        return await _send_test_message(self.build(spec.name, spec, providers))


async def _send_test_message(agent: Agent) -> TrialResult:
    turn = Turn(TEST_MESSAGE, conversation=uuid.uuid4().hex, caller=THE_HUB)
    answered = False
    try:
        async for piece in agent.reply(turn):
            if not isinstance(piece, str | File):
                raise AgentError(Fault.BAD_REPLY, f"the agent gave {type(piece).__name__}, not text")
            if isinstance(piece, File) or piece.strip():
                answered = True
    except Refusal:
        return TrialResult("it read a test message, and declined it")
    if not answered:
        raise AgentError(Fault.BAD_REPLY, "its reply to a test message was empty")
    return TrialResult("it answered a test message")
