import uuid

from agents.base import Caller
from routing.models import Decision


def give_thumb(caller: Caller, decision: uuid.UUID, good: bool | None) -> bool:
    """False unless the decision is the caller's own. A thumb only asks staff to look: it never trains the router."""
    return bool(Decision.objects.filter(pk=decision, owner=caller.id).update(good=good))
