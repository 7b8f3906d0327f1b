"""This is what every wire provides, and what they have in common."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from agents.errors import AgentError, Fault
from agents.files import File
from agents.kinds.llm.dialects import ReasoningNeeds
from agents.kinds.llm.errors import ProviderError
from agents.kinds.llm.transcript import FunctionCall, Json, ModelMessage, Reasoning, Transcript, Written
from agents.net.payload import Base64
from agents.support.text import jsonable
from agents.support.usage_reports import take_report
from agents.usage import CallUsage

MAX_CALLS = 32
MAX_ARGUMENT_CHARS = 200_000


class NotAReply(Exception):
    pass


@dataclass(slots=True)
class Delta:
    """This is what one event adds to a model's reply."""

    # More of the answer, which never includes reasoning.
    text: str = ""
    # What else the model wrote, such as reasoning or a call's arguments. It is only counted.
    unshown: str = ""
    has_content: bool = False
    shows_reasoning: bool = False
    # Pictures that the model has made, as `data:` URLs.
    images: Sequence[str] = ()
    # Only the last delta has these: the whole message.
    parts: Sequence[Written] = ()


class ReplyReader:
    """It reads one reply. Providers differ, so it passes over whatever it does not know or need."""

    def __init__(self) -> None:
        self.usage = CallUsage()
        # Why the model stopped, once the provider has said so.
        self.stop_reason = ""
        self.is_out_of_tokens = False
        # Whether the stream's last event has come.
        self.has_signed_off = False

    def read_event(self, event: Json) -> Delta | None:
        raise NotImplementedError

    def read_whole(self, body: Json) -> Delta | None:
        """Read a reply that came in one piece. Raise `NotAReply` if it is something else."""
        raise NotImplementedError

    def end(self) -> Delta:
        raise NotImplementedError

    def _take_usage(self, report: Any) -> None:
        take_report(self.usage, report)


class Wire:
    """Parameters come to every wire as chat completions spell them."""

    reader: type[ReplyReader]
    # The parameters that it has no way to send.
    lacks: frozenset[str] = frozenset()
    # What its providers call a parameter when they refuse it.
    spellings: Mapping[str, Sequence[str]] = MappingProxyType({})
    # Whether servers differ in how they spell the token limit.
    respells_limit = False
    # Whether a model that has no tools still wants its reasoning back.
    always_wants_reasoning = True

    def defaults(self, model: str) -> Json:
        """Return the hub's own parameters, any of which is dropped if the provider refuses it."""
        raise NotImplementedError

    def body(self, transcript: Transcript, parameters: Json, needs: ReasoningNeeds) -> Json:
        """Return the request, less `model` and `stream`. It may take `parameters` apart."""
        raise NotImplementedError

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def carries(self, file: File) -> bool:
        return True

    def adapt_reasoning(
        self, transcript: Transcript, needs: ReasoningNeeds, error: ProviderError
    ) -> ReasoningNeeds | None:
        """Return another way to give reasoning back, if the provider's error suggests one."""
        return None


def alternating(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Join the messages that follow one of the same role. Providers want reasoning to stay at the front."""
    joined: list[ModelMessage] = []
    for message in messages:
        if not joined or joined[-1].role != message.role:
            joined.append(message)
            continue
        earlier, later = joined.pop().parts, list(message.parts)
        front = []
        while later and isinstance(later[0], Reasoning) and not isinstance(earlier[0], Reasoning):
            front.append(later.pop(0))
        joined.append(ModelMessage(message.role, [*front, *earlier, *later]))
    return joined


def plain_args(call: FunctionCall) -> Json:
    """Return the arguments to show the model again. Providers refuse a history in which they are not an object.

    The keys are sorted. PostgreSQL does not keep their order, and a later turn must send the same bytes.
    """
    if not isinstance(call.args, dict):
        return {}
    args: Json = json.loads(json.dumps(jsonable(call.args), sort_keys=True))
    return args


def parse_args(text: str) -> Any:
    """Return the arguments in `text`, or else the text itself."""
    try:
        value = json.loads(text.strip() or "{}")
        if isinstance(value, str):  # encoded twice
            value = json.loads(value or "{}")
    except (ValueError, RecursionError):
        return text
    return {} if value is None else value


def check_call_size(calls: int, arguments: str) -> None:
    if calls > MAX_CALLS or len(arguments) > MAX_ARGUMENT_CHARS:
        raise AgentError(Fault.RUNAWAY, "the model asked for too many tool calls at once, or for too large a one")


def data_url(file: File) -> Base64:
    return Base64(file.data, prefix=f"data:{file.media_type};base64,")
