import uuid

from agents.base import Caller
from agents.models import Revision
from routing.classify.examples import digest_of
from routing.config import learned
from routing.models import Decision, LearnedExample
from routing.models.learned import LearnedStatus


def give_thumb(caller: Caller, decision: uuid.UUID, good: bool | None) -> bool:
    """False unless the decision is the caller's own. A thumb asks staff to look, and teaches the router nothing."""
    own = Decision.objects.filter(pk=decision, owner=caller.id)
    if not own.update(good=good):
        return False
    if good is False:
        for message, intent in own.values_list("message", "intent"):
            _unlearn(message, intent)
    return True


def _unlearn(message: str, agent: str) -> None:
    verdicts = LearnedExample.objects.filter(digest=digest_of(message), agent=agent)
    doubted = list(verdicts.exclude(status=LearnedStatus.DROPPED).values_list("pk", flat=True))
    if doubted:
        with Revision.change():
            learned.drop(doubted)
