"""Searches a caller's own conversations."""

from django.db.models import Q, QuerySet

from agents.base import Caller
from routing.journal.search import index
from routing.journal.search.query import MAX_QUERY_CHARS, any_case
from routing.models import Conversation, Exchange
from routing.support.terms import query_terms

MAX_WORDS = 12


def conversations_of(caller: Caller, text: str) -> QuerySet[Conversation]:
    """Return the caller's conversations that have each word in their title or in any exchange, newest first."""
    found = Conversation.objects.filter(owner=caller.id).order_by("-updated", "pk")
    # A deleted conversation's words stay in the log, under a name that may be used again. Its exchanges do not.
    exchanges = Exchange.objects.filter(conversation__owner=caller.id)
    words = text[:MAX_QUERY_CHARS].split()
    indexed_words = [word for word in words if query_terms(word)]
    for word in (indexed_words or words)[:MAX_WORDS]:
        has_word = any_case("title", word)
        if indexed_words:
            saying_it = exchanges.filter(decision__in=index.ids_matching(query_terms(word)))
            has_word |= Q(pk__in=saying_it.values("conversation"))
        found = found.filter(has_word)
    return found
