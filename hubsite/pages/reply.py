"""A reply as HTML. The chat's websocket and its page both show replies through this."""

import uuid
from collections.abc import Sequence

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from agents.base import Caller
from hubsite.pages import markdown
from routing.gate.deciders import Decider
from routing.gate.inbox import ApprovalCard, Inbox
from routing.journal.feedback import MAX_COMMENT_CHARS
from routing.models import Approval
from routing.models.records import ExchangePart
from routing.models.states import CallStatus
from routing.request.draft import PART_SEPARATOR

# By the id of each one's call.
Cards = dict[str, ApprovalCard]


def approval_cards(parts: Sequence[ExchangePart], caller: Caller) -> Cards:
    """Return the cards of the parts' waiting calls. They are all that a reply needs of the database."""
    ids = [call.id for part in parts for call in part.calls if call.status == CallStatus.WAITING]
    if not ids:
        return {}
    inbox = Inbox(Decider.of(caller))
    approvals = Approval.objects.filter(pk__in=ids).select_related("call").reverse()
    return {str(approval.pk): inbox.card(approval, is_own=True) for approval in approvals}


def render_reply(
    parts: Sequence[ExchangePart],
    decision: uuid.UUID,
    cards: Cards,
    *,
    is_staff: bool,
    good: bool | None = None,
    comment: str = "",
    may_retry: bool = False,
    live: bool = False,
    fleeting: bool = False,
    progress: str = "",
) -> SafeString:
    """A `live` reply is still being written, and a `fleeting` one is unlogged."""
    shown = [
        dict(part) | {"html": markdown.render(part.response), "approvals": _cards_of(part, cards)} for part in parts
    ]
    for part, receiver in zip(parts, shown[1:], strict=False):
        if part.is_handed_over:
            receiver["handed_by"] = part.agent
    context = {
        "parts": shown,
        "decision": decision,
        "good": good,
        "comment": comment,
        "max_comment_chars": MAX_COMMENT_CHARS,
        "is_logged": not fleeting and any(part.response or part.error or part.files for part in parts),
        "live": live,
        "fleeting": fleeting,
        "progress": progress,
        "is_staff": is_staff,
        "may_retry": may_retry,
        "text": "" if live else PART_SEPARATOR.join(part.response for part in parts if part.response),
    }
    return render_to_string("hub/reply.html", context)


def _cards_of(part: ExchangePart, cards: Cards) -> list[ApprovalCard]:
    ids = {call.id for call in part.calls}
    return [card for call_id, card in cards.items() if call_id in ids]
