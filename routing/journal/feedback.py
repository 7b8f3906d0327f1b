"""A caller may give a thumb to their own decision, with a comment."""

import uuid

from django.db.models import Case, F, TextField, Value, When

from agents.base import Caller
from agents.models import ConfigToken
from routing.classify.examples import digest_of
from routing.config import learned
from routing.errors import Invalid
from routing.marks.masking import Secrets
from routing.models import Decision, LearnedExample
from routing.models.learned import LearnedStatus
from routing.support.inputs import check_length, check_text

MAX_COMMENT_CHARS = 2000


def give_thumb(caller: Caller, decision: uuid.UUID, good: bool | None, comment: str | None = None) -> bool:
    """Store a thumb, and return whether the decision is the caller's own. A thumb teaches the router nothing.

    With no `comment`, the earlier one stays for as long as its thumb does.
    """
    _check_comment(comment or "", good)
    own = Decision.objects.filter(pk=decision, owner=caller.id)
    kept = Case(When(good=good, then=F("comment")), default=Value(""), output_field=TextField())
    if comment is not None:  # it may quote the exchange, so it is kept only where that is
        masked = Secrets().mask(comment.strip())
        kept = Case(When(message="", then=Value("")), default=Value(masked), output_field=TextField())
    if not own.update(good=good, comment=kept):
        return False
    if good is False:
        for message, intent in own.values_list("message", "intent"):
            _unlearn(message, intent)
    return True


def _check_comment(comment: str, good: bool | None) -> None:
    check_length("comment", comment, MAX_COMMENT_CHARS)
    check_text("comment", comment)
    if comment.strip() and good is None:
        raise Invalid("comment: goes with a thumb, so good must be true or false")


def _unlearn(message: str, agent: str) -> None:
    verdicts = LearnedExample.objects.filter(digest=digest_of(message), agent=agent)
    doubted = list(verdicts.exclude(status=LearnedStatus.DROPPED).values_list("pk", flat=True))
    if doubted:
        with ConfigToken.change():
            learned.drop(doubted)
