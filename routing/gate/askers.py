"""Who asked for a call, whichever door they came through."""

import unicodedata

from django.contrib.auth.models import User

from agents.base import Caller
from routing.access.callers import CallerId
from routing.access.twins import with_likely_twins
from routing.models import Approval, Decision, ToolCall

_NAMES = ("username", "email", "person__verified_email")


def is_own_call(approval: Approval, caller: Caller | None) -> bool:
    """Whether the caller may confirm or withdraw it. A key that names no end user speaks for all of its own."""
    owner = CallerId.parse(approval.call.owner)
    return bool(caller and owner and owner.is_of_account(caller) and caller.user in ("", owner.user))


def possible_askers(call: ToolCall) -> list[int]:
    """The users who may be behind the call, and their twins. It only ever bars someone, so any likeness is enough."""
    return sorted(with_likely_twins(_named_by(call)))


def _named_by(call: ToolCall) -> list[int]:
    owner = CallerId.parse(call.owner)
    if owner and owner.kind == "login":
        return [owner.pk]
    if not call.user:
        return []
    end_user = _folded(call.user)
    people = User.objects.values_list("pk", *_NAMES)
    return [pk for pk, *names in people if any(name and _folded(name) == end_user for name in names)]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def recorded_caller(row: ToolCall | Decision) -> Caller:
    """Return what the row itself tells of its caller. That is all there is of one who has lost their access."""
    owner = CallerId.parse(row.owner)
    return Caller(row.caller, row.user, owner.kind if owner else "terminal")
