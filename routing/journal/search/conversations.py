"""Finds a caller's own conversations, by the words of their titles or of what was said in them."""

from django.db.models import Q, QuerySet

from agents.base import Caller
from routing.journal.search import index
from routing.journal.search.query import MAX_QUERY_CHARS, any_case
from routing.models import Conversation, Decision
from routing.support.terms import query_terms

MAX_TITLE_WORDS = 10


def conversations_of(caller: Caller, text: str) -> QuerySet[Conversation]:
    """Newest first. With no `text`, all of them."""
    own = Conversation.objects.filter(owner=caller.id).order_by("-updated", "pk")
    text = text[:MAX_QUERY_CHARS]
    if not text.strip():
        return own
    matches = Q(*(any_case("title", word) for word in text.split()[:MAX_TITLE_WORDS]))
    terms = query_terms(text)
    if terms:
        said = Decision.objects.filter(owner=caller.id, pk__in=index.ids_matching(terms))
        matches |= Q(name__in=said.values("conversation"))
    return own.filter(matches)
