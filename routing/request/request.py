"""What a door hands to the hub. It cannot be made with bad input."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agents.base import Message
from agents.client_tools import ClientResult, ClientTool
from agents.files import FileInfo, mention
from routing.access.rights import Access
from routing.errors import Invalid, TooLarge
from routing.files.uploads import check_sizes
from routing.models import Approval
from routing.support.inputs import check_id, check_text

MAX_MESSAGE_CHARS = 100_000


@dataclass(frozen=True)
class Door:
    """A door is a protocol by which requests come in. With only a name, it is one that carries nothing but text."""

    # For the log, spans and metrics.
    name: str
    # Whether its replies have a place for files. If not, the hub puts a link to each in the text.
    carries_files: bool = False
    # Whether its user has the stored conversation before them, kept up to date. Their message is then stored ahead
    # of its reply, a stopped message can be retried, and they see what an agent says after an approval.
    shows_conversation: bool = False
    # Whether its client has a way of its own to learn what became of an approved call. If not, the conversation's
    # next reply opens with that.
    fetches_results: bool = False


@dataclass(frozen=True)
class HubRequest:
    access: Access
    message: str
    door: Door
    # The caller's own id for the conversation. Empty starts a new one.
    conversation: str = ""
    # Empty leaves the choice to the router.
    agent: str = ""
    # Given by a stateless client, in place of what the hub remembers.
    history: Sequence[Message] | None = None
    instructions: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    # Set by the hub itself: the decided call after which its agent carries on.
    follows: Approval | None = None
    # The decision whose message this answers again, in that message's own context.
    retry_of: uuid.UUID | None = None
    files: Sequence[FileInfo] = ()
    # Whether `message` is the hub's own, and asks for more of the last reply in `history`.
    continues: bool = False
    client_tools: Sequence[ClientTool] = ()
    # What those returned for the calls that ended the last reply. With these, `message` may be empty.
    results: Sequence[ClientResult] = ()
    # From the hub's own records, with their marks: what was said before `history`, or before the conversation began.
    earlier: Sequence[Message] = ()

    @property
    def summary(self) -> str:
        """For the log: the message, or else a mention of each of its files."""
        if self.brings_only_results:
            return "[The results of the client's own tools]"
        return self.message or " ".join(map(mention, self.files))

    @property
    def brings_only_results(self) -> bool:
        return bool(self.results) and not (self.message or self.files)

    @property
    def wants_text(self) -> bool:
        """A reply in a set format has no room for the hub's own words at its start."""
        reply_format = self.parameters.get("response_format") or {"type": "text"}
        return bool(reply_format.get("type") == "text")

    @property
    def hears_news(self) -> bool:
        """Whether results of approvals go at the start of the reply."""
        return self.wants_text and (self.history is not None or not self.door.fetches_results)

    def with_message(self, masked: str) -> "HubRequest":
        """Return the request as the router is to see it. Masking may have made the message a little too long."""
        return self if masked == self.message else replace(self, message=masked[:MAX_MESSAGE_CHARS])

    def __post_init__(self) -> None:
        if len(self.message) > MAX_MESSAGE_CHARS:
            raise TooLarge(f"message: has {len(self.message):,} characters, and the limit is {MAX_MESSAGE_CHARS:,}")
        if not self.message.strip():
            if not (self.files or self.results):
                raise Invalid("message: is empty")
            object.__setattr__(self, "message", "")
        if self.files:
            check_sizes([file.size for file in self.files], self.access.caller)
        check_text("message", self.message)
        for result in self.results:
            check_text("a tool's result", result.text)
        check_id("conversation", self.conversation)
        check_id("agent", self.agent)
        if self.agent == "auto":
            object.__setattr__(self, "agent", "")
