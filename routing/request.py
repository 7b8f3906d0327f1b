"""What a door hands to the hub. It cannot be made with bad input."""

from dataclasses import dataclass

from agents.text import require_storable
from routing.access import Access
from routing.errors import Invalid, TooLarge

MAX_MESSAGE_CHARS = 100_000
MAX_ID_CHARS = 200


@dataclass(frozen=True)
class Request:
    access: Access
    message: str
    door: str
    # The caller's own id for the conversation. Empty starts a new one.
    conversation: str = ""
    # Empty leaves the choice to the router.
    agent: str = ""

    def __post_init__(self) -> None:
        if len(self.message) > MAX_MESSAGE_CHARS:
            raise TooLarge(f"message: has {len(self.message):,} characters, and the limit is {MAX_MESSAGE_CHARS:,}")
        if not self.message.strip():
            raise Invalid("message: is empty")
        check_text("message", self.message)
        check_id("conversation", self.conversation)
        check_id("agent", self.agent)
        if self.agent == "auto":
            object.__setattr__(self, "agent", "")


def check_text(field: str, value: str) -> None:
    try:
        require_storable(value)
    except ValueError as error:
        raise Invalid(f"{field}: {error}") from None


def check_id(field: str, value: str) -> None:
    if len(value) > MAX_ID_CHARS:
        raise Invalid(f"{field}: has {len(value):,} characters, and the limit is {MAX_ID_CHARS}")
    check_text(field, value)
