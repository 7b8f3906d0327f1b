"""What logins and visitors are allowed, from the allowances of their groups."""

from collections.abc import Sequence
from dataclasses import replace

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from agents.base import Caller
from routing.access.callers import CallerId
from routing.access.keys import key_access
from routing.access.rights import Access, default_rate, terminal_access
from routing.models import Allowance, Key
from routing.support.rate import Rate

VISITORS = "visitors"


def login_caller(user: User) -> Caller:
    return Caller(user.get_username(), kind="login", pk=user.pk)


def login_access(user: User) -> Access:
    allowances = list(Allowance.objects.filter(group__user=user))
    return _most_generous(login_caller(user), allowances, default_rate())


def visitor_access(name: str, address: str = "") -> Access:
    """Visitors are the end users of one account, so they share its budget and its concurrency."""
    allowances = list(Allowance.objects.filter(group__name=VISITORS))
    access = _most_generous(Caller(VISITORS, name, "visitor"), allowances, Rate.parse(settings.HUB_PUBLIC_RATE_LIMIT))
    return replace(access, address=address)


def current_access(caller: CallerId | Caller | None) -> Access | None:
    """What the caller is allowed at this moment, or None if that is nothing."""
    if caller is None:
        return None
    match caller.kind:
        case "key":
            key = Key.objects.filter(pk=caller.pk, revoked=None).exclude(expires__lte=timezone.now()).first()
            if key and (key.delegate or not caller.user):
                return key_access(key).on_behalf_of(caller.user)
        case "login":
            user = User.objects.filter(pk=caller.pk, is_active=True).first()
            if user:
                return login_access(user)
        case "visitor" if settings.HUB_PUBLIC_CHAT:
            return visitor_access(caller.user)
        case "terminal":
            return terminal_access()
    return None


def _most_generous(caller: Caller, allowances: Sequence[Allowance], rate: Rate) -> Access:
    unlimited = Access(caller, rate, revocable=True)
    if not allowances:
        return unlimited
    each = [unlimited.limited_by(allowance) for allowance in allowances]
    scopes = [access.agents for access in each if access.agents is not None]
    slots = [access.concurrency for access in each if access.concurrency is not None]
    budgets = [access.daily_cost for access in each if access.daily_cost is not None]
    # A limit holds only if every one of the allowances has it.
    return Access(
        caller,
        rate=max((access.rate for access in each), key=lambda rate: rate.count / rate.seconds),
        agents=frozenset().union(*scopes) if len(scopes) == len(each) else None,
        concurrency=max(slots) if len(slots) == len(each) else None,
        daily_cost=max(budgets) if len(budgets) == len(each) else None,
        revocable=True,
    )
