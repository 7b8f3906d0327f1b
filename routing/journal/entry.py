"""What one request leaves in the database."""

import uuid
from dataclasses import dataclass
from datetime import datetime

from routing.models import Conversation, Decision, Exchange, LearnedExample
from routing.spend.ledger import Bill

UNTITLED = "Unlogged conversation"


@dataclass(frozen=True)
class JournalEntry:
    began: datetime
    bill: Bill
    decision: Decision
    # A request that was turned away has neither.
    conversation: Conversation | None = None
    exchange: Exchange | None = None
    # Whether it holds a `TurnTicket`.
    is_queued: bool = False
    # The decision whose message it answers again.
    retries: uuid.UUID | None = None
    # What the agent said of an approval's result. The approval keeps it, logged or not.
    approval_reply: str = ""
    # The message with the router model's verdict, if that may be learned from.
    verdict: LearnedExample | None = None
    # Whether an unanswered exchange has held its place.
    is_announced: bool = False
    # For the search index. The journal fills this in.
    words: str = ""

    def withhold_text(self) -> None:
        self.decision.withhold_text()
        if self.conversation and self.exchange:
            withhold_exchange(self.conversation, self.exchange)


def withhold_exchange(conversation: Conversation, exchange: Exchange) -> None:
    exchange.withhold_text()
    conversation.withhold_text()
    conversation.title = UNTITLED
