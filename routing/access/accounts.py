"""What a stored caller is allowed now, which may be less than when it asked."""

from contextlib import suppress

from django.conf import settings
from django.utils import timezone

from agents.base import Caller
from routing.access.allowances import login_access, visitor_access
from routing.access.callers import CallerId
from routing.access.keys import key_access
from routing.access.matching import matched
from routing.access.rights import Access, terminal_access
from routing.access.twins import active_users, with_twins
from routing.errors import Forbidden
from routing.models import Key


def current_access(caller: CallerId | Caller | None) -> Access | None:
    """What the caller is allowed at this moment, or None if that is nothing."""
    if caller is None:
        return None
    match caller.kind:
        case "key":
            key = Key.objects.filter(pk=caller.pk, revoked=None).exclude(expires__lte=timezone.now()).first()
            if key and (key.delegate or not caller.user):
                with suppress(Forbidden):
                    return matched(key_access(key).on_behalf_of(caller.user))
        case "login":
            user = active_users().filter(pk=caller.pk).first()
            if user:
                return login_access(user)
        case "visitor" if settings.HUB_PUBLIC_CHAT:
            return visitor_access(caller.user)
        case "terminal":
            return terminal_access()
    return None


def is_same_person(owner: str, caller: Caller) -> bool:
    """Whether `owner` is a front end's end user who is matched to this login."""
    owner_id = CallerId.parse(owner)
    if caller.kind != "login" or not (owner_id and owner_id.kind == "key" and owner_id.user):
        return False
    access = current_access(owner_id)
    return bool(access and access.person in with_twins([caller.pk]))
