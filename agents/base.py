"""An agent, and the turn that it is asked to answer."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from agents.client_tools import ClientTool
from agents.files import File, FileInfo
from agents.marks import UNMARKED, Marks
from agents.tool_errors import Denied
from agents.usage import Usage

if TYPE_CHECKING:
    from agents.kinds.llm.report import ModelCallReport
    from agents.tools.registry import RegisteredTool

FALLBACK = "fallback"
# The default model with no prompt and no tools, for a front end's own chores.
TASK = "task"
# What the router model and `task` get in place of private text.
WITHHELD = "[private]"
# The message that a model gets when a client asks for the rest of its reply.
CONTINUE = "Your last reply was cut short. Go on from exactly where it stopped, and repeat nothing of it."

# The tools by which a model hands a message over, and consults another agent.
HAND_OVER = "hand_over"
CONSULT = "consult"

CallerKind = Literal["key", "login", "visitor", "terminal"]


@dataclass(frozen=True)
class Caller:
    """Who is asking: a key, a login, a visitor or the terminal, and the end user when a key speaks for many."""

    name: str
    user: str = ""
    kind: CallerKind = "terminal"
    # The row behind the name, so that a reused name inherits nothing.
    pk: int = 0
    # The names of the person's groups. A key has none, unless it has matched its end user to a person.
    groups: frozenset[str] = frozenset()

    @property
    def account(self) -> str:
        """The key or login, whichever end user it speaks for."""
        return f"{self.kind}:{self.pk}"

    @property
    def id(self) -> str:
        return f"{self.account}:{self.user}"


# Who is asking when the hub tests an agent with a message of its own.
THE_HUB = Caller("agent-hub")
TEST_MESSAGE = "This is a connection test. Reply with OK."


@dataclass(frozen=True)
class PastCall:
    """A tool call in the history. It carries its result, so nothing can part the two."""

    id: str
    tool: str
    args: Any
    result: str


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    text: str
    agent: str = ""
    calls: Sequence[PastCall] = ()
    # What the model that wrote this needs to be given back. Only `llm` agents read it, and it is never shown.
    reasoning: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    # The hub's own: who may be shown it, whether it may be stored, and where it came from.
    marks: Marks = field(default=UNMARKED, repr=False, compare=False)
    # Those of its files that this agent accepts. The text has a note for each of the others.
    files: Sequence[File] = ()
    # The hub's own: all of its files, before their bytes are loaded for an agent.
    attached: Sequence[FileInfo] = field(default=(), repr=False, compare=False)
    # The hub's own: off for a message with the role `user` that the hub wrote, to report on a call.
    typed: bool = field(default=True, repr=False, compare=False)
    # The hub's own: the stored exchange that it was read from just as it is, so that a transcript need not copy it.
    exchange: int = field(default=0, repr=False, compare=False)


@dataclass(frozen=True)
class ApprovalResult:
    """What became of a call that had to wait for a person."""

    id: str
    tool: str
    args: dict[str, Any]
    # `succeeded`; or else `rejected`, `withdrawn`, `expired`, `refused` (by the gate, on a second look),
    # `declined` (by the tool), `failed` or `unknown` (cut off).
    status: str
    result: Any = None
    error: str = ""
    decided_by: str = ""
    agent: str = ""
    # `approve` if staff were to decide, and `confirm` if the asker was.
    effect: str = "approve"
    # Why it was rejected, if they said.
    reason: str = ""


@dataclass(frozen=True)
class PendingCall:
    """A call of this conversation that is waiting for a person, and has not run."""

    id: str
    tool: str
    args: dict[str, Any]
    agent: str = ""


@dataclass(frozen=True)
class Progress:
    """Yield this during long work. It is shown until the next one or the answer, and is no part of the reply."""

    text: str


async def _no_gate(name: str, args: dict[str, Any]) -> Any:
    raise Denied("this turn did not come from a hub, so it has no tools")


async def _no_check() -> None:
    """Let every call to a model go ahead."""


@dataclass
class TurnReport:
    """What the hub's own kinds of agent hand back beside their text."""

    # How often a model has been asked so far. Each time, it has been given all the results until then.
    steps: int = 0
    # The caller's parameters that had no effect.
    ignored: list[str] = field(default_factory=list)
    # It returns in later turns as `Message.reasoning`.
    reasoning: dict[str, Any] = field(default_factory=dict)
    # The names of the files that its model could not take.
    unread_files: list[str] = field(default_factory=list)
    # The hub fills this one: the files that the agent's tools have returned, and that it has yet to look at.
    tool_files: list[File] = field(default_factory=list)
    model_calls: list["ModelCallReport"] = field(default_factory=list)


@dataclass(frozen=True)
class Turn:
    """One message to answer, with all that an agent may know about it."""

    text: str
    history: Sequence[Message] = ()
    conversation: str = ""
    caller: Caller = Caller("terminal")
    # Whom the router chose. It differs from the agent's own id when the agent is standing in.
    intent: str = ""
    # Name and description of each agent that this caller's messages can be routed to.
    committee: Mapping[str, str] = field(default_factory=dict)
    # An agent that calls a model adds its tokens and cost here.
    usage: Usage = field(default_factory=Usage)
    # The tools that this agent is granted.
    tools: Sequence["RegisteredTool"] = ()
    # `await turn.call_tool(name, args)` passes the gate, and returns the result or raises a `ToolError`.
    call_tool: Callable[[str, Any], Awaitable[Any]] = _no_gate
    # Kept between this agent's turns in the conversation. It must stay small, and be JSON.
    state: dict[str, Any] = field(default_factory=dict)
    # From a client of the OpenAI protocol: its system messages, and its sampling parameters.
    instructions: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    # Set when this turn follows a decided approval. `text` then says the same in words.
    approval: ApprovalResult | None = None
    # Oldest first. Making one of these calls again does not make a second one.
    pending: Sequence[PendingCall] = ()
    # The hub's own, and not for plug-ins.
    report: TurnReport = field(default_factory=TurnReport, repr=False)
    # Those sent with the message. An agent gets only the types that its `accepts` names.
    files: Sequence[File] = ()
    # The hub's own: the tools that the client has brought, for a model.
    client_tools: Sequence[ClientTool] = field(default=(), repr=False)
    # Name and description of each agent that it may hand this message over to, and of each that it may consult.
    hands_over_to: Mapping[str, str] = field(default_factory=dict)
    consults: Mapping[str, str] = field(default_factory=dict)
    # The hub's own: it returns why the message cannot go to that agent after what this turn has done, if it cannot.
    why_not_hand_over: Callable[[str], str] = field(default=lambda agent: "", repr=False)
    # The hub's own: the bearer token with which a remote agent calls its tools.
    token: str = field(default="", repr=False)
    # The hub's own: an `llm` agent awaits it before each call to its model, and what it raises ends the turn.
    before_model_call: Callable[[], Awaitable[None]] = field(default=_no_check, repr=False)

    def consult(self, agent: str, question: str) -> Awaitable[str]:
        """Put a question to one of `consults`. Await its answer, or a `ToolError`."""
        return self.call_tool(CONSULT, {"agent": agent, "question": question})


class Transport:
    """Reaches agents that run elsewhere. Called with an id, it gives the agent that speaks for that one."""

    def __call__(self, agent_id: str) -> "Agent":
        raise NotImplementedError

    async def check_health(self) -> None:
        """Raise an `AgentError` if the other end is not well."""


class Agent:
    """Subclass this and write `reply`. One instance answers many turns, some of them at once."""

    def __init__(self, id: str) -> None:  # noqa: A002
        self.id = id

    def reply(self, turn: Turn) -> AsyncIterator[str | File | Progress]:
        """Yield the answer in as many pieces as you like, and any `File` or `Progress`. Raise `Refusal` to decline."""
        raise NotImplementedError(f"{type(self).__name__} must define `async def reply(self, turn)`")

    async def start(self) -> None:
        """Runs once, before the first turn."""

    async def stop(self) -> None:
        """Runs when the hub lets go of this instance."""
