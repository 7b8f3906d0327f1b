"""A turn's token lets a remote agent call its own tools as the caller, for as long as that turn lives."""

import secrets
from dataclasses import replace

from django.db.models import F

from routing.access.accounts import current_access
from routing.access.callers import CallerId
from routing.access.rights import Access
from routing.errors import Forbidden, Unauthenticated
from routing.models import Key, TurnToken

PREFIX = "turn_"
MAX_TOOL_CALLS = 100

_ENDED = "This turn token is unknown, or its turn has ended."


def is_turn_token(secret: str) -> bool:
    return secret.startswith(PREFIX)


def issue(token: TurnToken) -> str:
    """Store the token, and return its secret."""
    secret = PREFIX + secrets.token_urlsafe(32)
    token.digest = Key.digest_of(secret)
    token.save(force_insert=True)
    return secret


def access_of(secret: str) -> Access:
    """Return the caller's access as it is now, less all that is not calling a tool."""
    token = TurnToken.live().filter(digest=Key.digest_of(secret)).first()
    if not token:
        raise Unauthenticated(_ENDED)
    access = current_access(CallerId.parse(token.owner))
    if not access:
        raise Unauthenticated("The caller of this turn no longer has access.")
    return replace(access, turn=token, admin=False, delegate=False, tools=frozenset())


def count_call(token: TurnToken) -> None:
    """Raise unless the turn may make one more call. In a transaction, this keeps the turn from ending meanwhile."""
    row = TurnToken.live().filter(pk=token.pk)
    if row.filter(calls__lt=MAX_TOOL_CALLS).update(calls=F("calls") + 1):
        return
    if row.exists():
        raise Forbidden(f"A turn may make no more than {MAX_TOOL_CALLS} tool calls.")
    raise Unauthenticated(_ENDED)


def remove_lapsed() -> None:
    lapsed = TurnToken.objects.exclude(pk__in=TurnToken.live())
    if lapsed.exists():
        lapsed.delete()
