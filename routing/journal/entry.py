"""What one request leaves in the database."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from agents.marks import Marks
from routing.marks.storing import may_store, stored_row
from routing.models import Conversation, Decision, Exchange, LearnedExample
from routing.spend.ledger import Bill


@dataclass(frozen=True)
class JournalEntry:
    began: datetime
    bill: Bill
    decision: Decision
    marks: Marks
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
    # Whether an unanswered exchange may have held its place.
    is_announced: bool = False
    # What its transcript refers to: the owner and the JSON of each value, by its digest.
    contents: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    # For the search index. The journal fills this in.
    words: str = ""

    def as_stored(self) -> "JournalEntry":
        """Return the entry with its rows as its marks let them be stored."""
        if may_store(self.marks):
            return self
        return replace(
            self,
            decision=stored_row(self.decision, self.marks),
            conversation=self.conversation and stored_row(self.conversation, self.marks),
            exchange=self.exchange and stored_row(self.exchange, self.marks),
        )
