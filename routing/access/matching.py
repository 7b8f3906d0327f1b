"""With `--match-users`, a delegate key's end user is one of the hub's own people, and gets no more than both allow."""

import hashlib
from dataclasses import replace

from django.contrib.auth.models import User
from django.db.models import Q

from agents.base import Caller
from agents.tools.registry import is_granted
from routing.access import twins
from routing.access.allowances import login_access, stranger_access
from routing.access.rights import Access
from routing.errors import Forbidden


def person_named(name: str) -> User | None:
    """Find a user by a local account's exact username, or by an e-mail address that the provider has verified."""
    is_local = Q(person=None) | Q(person__subject="")
    named = User.objects.filter((Q(username=name) & is_local) | Q(person__verified_email=name.lower()))
    found = list(named.order_by("pk"))
    if len(found) > 1 and not twins.with_twins([found[0].pk]).issuperset(user.pk for user in found):
        raise Forbidden("More than one of the hub's users goes by this end user's name, so it matches none of them.")
    if found and not twins.is_active(found[0]):
        raise Forbidden("This end user's account in the hub has been deactivated.")
    return found[0] if found else None


def matched(access: Access) -> Access:
    if not access.needs_matching:
        return access
    user = person_named(access.caller.user)
    personal = login_access(user) if user else _stranger_access(access.caller)
    return replace(
        access,
        caller=replace(access.caller, groups=personal.caller.groups),
        agents=_agents_of_both(access, personal),
        tools=_granted_by(access, personal) | _granted_by(personal, access),
        personal=personal,
        has_allowance=personal.has_allowance,
    )


def _stranger_access(caller: Caller) -> Access:
    """`everyone`'s limits are for each person, so each stranger is counted as an account of their own."""
    number = int.from_bytes(hashlib.sha256(caller.id.encode()).digest()[:7])
    return stranger_access(Caller(caller.user, kind="visitor", pk=number))


def _agents_of_both(first: Access, second: Access) -> frozenset[str] | None:
    if first.agents is None:
        return second.agents
    if second.agents is None:
        return first.agents
    return first.agents & second.agents


def _granted_by(access: Access, other: Access) -> frozenset[str]:
    return frozenset(grant for grant in access.tools if is_granted(grant, other.tools))
