"""A request can become unlogged midway, by a hand-over or a consultation. What it has stored by then loses its text."""

import uuid

from django.db import transaction

from agents.marks import UNLOGGED
from routing.marks.storing import stored_row
from routing.models import Conversation, Exchange, ToolCall


@transaction.atomic
def retract(decision: uuid.UUID, conversation: uuid.UUID) -> None:
    """Blank the decision's calls, but for any that has waited, its message, and the title that this gave."""
    for exchange in Exchange.objects.filter(conversation=conversation, decision=decision):
        stored_row(exchange, UNLOGGED).save()
    for call in ToolCall.objects.filter(decision=decision, approval=None).select_for_update(of=["self"]):
        call.marks = call.marks.join(UNLOGGED)
        stored_row(call, call.marks).save()
    if not Exchange.objects.filter(conversation=conversation).exclude(decision=decision).exists():
        Conversation.objects.filter(pk=conversation).update(title=stored_row(Conversation(), UNLOGGED).title)
