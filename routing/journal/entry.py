"""What one request leaves in the database."""

from dataclasses import dataclass

from routing.models import Conversation, Decision, Exchange

UNTITLED = "Unlogged conversation"


@dataclass(frozen=True)
class JournalEntry:
    # Who pays for it.
    account: str
    decision: Decision
    # A request that was turned away has neither.
    conversation: Conversation | None = None
    exchange: Exchange | None = None

    def withhold_text(self) -> None:
        self.decision.withhold_text()
        if self.conversation and self.exchange:
            self.exchange.withhold_text()
            self.conversation.withhold_text()
            self.conversation.title = UNTITLED
