"""The exchanges of one conversation, as the chat page shows them."""

from dataclasses import dataclass

from django.utils.safestring import SafeString

from agents.base import Caller
from hubsite.http.hub_bridge import on_hub
from hubsite.pages.reply import approval_cards, render_reply
from routing.marks.masking import has_placeholder
from routing.models import Conversation, Decision, Exchange, TurnTicket
from routing.request.retry import can_retry

# A page ends with the exchange that passes either. A link leads to the earlier ones.
PAGE_EXCHANGES = 100
PAGE_CHARS = 100_000


@dataclass(frozen=True)
class ShownExchange:
    exchange: Exchange
    reply: SafeString
    # For one that is unanswered: whether a worker is still writing its reply.
    is_open: bool


@dataclass(frozen=True)
class Thread:
    exchanges: list[ShownExchange]
    has_earlier: bool


def thread_of(conversation: Conversation, caller: Caller, *, is_staff: bool, before: int | None) -> Thread:
    # Read first: a ticket goes in the transaction that brings its reply, so one that is gone by then has died.
    tickets = TurnTicket.live(conversation.pk)
    alive = set(tickets.values_list("decision", flat=True))
    exchanges, has_earlier = _page(conversation, before)
    alive |= set(tickets.values_list("decision", flat=True))

    unlogged = {exchange.pk for exchange in exchanges if exchange.is_withheld}
    if unlogged:
        on_hub(lambda hub: hub.services.unlogged.restore(exchanges))
    for exchange in exchanges:
        if not exchange.typed and has_placeholder([part.response for part in exchange.parts]):
            _restore_reply(exchange)
    rated = Decision.objects.filter(pk__in=[each.decision for each in exchanges], good__isnull=False)
    thumbs = {pk: (good, comment) for pk, good, comment in rated.values_list("pk", "good", "comment")}
    cards = approval_cards([part for exchange in exchanges for part in exchange.parts], caller)
    shown = []
    for exchange in exchanges:
        good, comment = thumbs.get(exchange.decision, (None, ""))
        reply = render_reply(
            exchange.parts,
            exchange.decision,
            cards,
            good=good,
            comment=comment,
            is_staff=is_staff,
            may_retry=before is None and exchange is exchanges[-1] and can_retry(exchange),
            fleeting=exchange.pk in unlogged and not exchange.is_withheld,
        )
        shown.append(ShownExchange(exchange, reply, exchange.unanswered and exchange.decision in alive))
    return Thread(shown, has_earlier)


def _restore_reply(exchange: Exchange) -> None:
    """Put back the secrets in a reply that followed an approval, which the page had no other way to see."""
    part = exchange.parts[0]
    part.response = on_hub(lambda hub: hub.services.held.find(exchange.decision, part.response))


def _page(conversation: Conversation, before: int | None) -> tuple[list[Exchange], bool]:
    """Return a page of exchanges, oldest first, and whether there are earlier ones."""
    newest_first = conversation.exchanges.order_by("-pk")
    if before is not None:
        newest_first = newest_first.filter(pk__lt=before)
    page: list[Exchange] = []
    chars = 0
    for exchange in newest_first[: PAGE_EXCHANGES + 1].iterator(chunk_size=10):
        if len(page) == PAGE_EXCHANGES or chars > PAGE_CHARS:
            return page[::-1], True
        page.append(exchange)
        chars += sum(len(part.response) for part in exchange.parts)
    return page[::-1], False
