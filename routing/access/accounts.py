"""What logins and visitors are allowed, from the allowances of their groups."""

from collections.abc import Sequence
from dataclasses import replace

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from agents.base import Caller
from routing.access.rights import Access, default_rate, terminal_access
from routing.models import Allowance, Key
from routing.support.rate import Rate

VISITORS = "visitors"


def login_caller(user: User) -> Caller:
    return Caller(user.get_username(), kind="login", pk=user.pk)


def login_access(user: User) -> Access:
    return _most_generous(login_caller(user), list(Allowance.objects.filter(group__user=user)), default_rate())


def visitor_access(name: str, address: str = "") -> Access:
    """Visitors are the end users of one account, so they share its budget and its concurrency."""
    allowances = list(Allowance.objects.filter(group__name=VISITORS))
    access = _most_generous(Caller(VISITORS, name, "visitor"), allowances, Rate.parse(settings.HUB_PUBLIC_RATE_LIMIT))
    return replace(access, address=address)


def access_of(owner: str) -> Access | None:
    """What the caller with this id is allowed today, or None if that is nothing."""
    kind, pk, user = owner.split(":", 2)
    if kind == "key":
        key = Key.objects.filter(pk=pk, revoked=None).exclude(expires__lte=timezone.now()).first()
        return key.access().on_behalf_of(user) if key and (key.delegate or not user) else None
    if kind == "login":
        login = User.objects.filter(pk=pk, is_active=True).first()
        return login_access(login) if login else None
    if kind == "visitor":
        return visitor_access(user) if settings.HUB_PUBLIC_CHAT else None
    return terminal_access()


def _most_generous(caller: Caller, allowances: Sequence[Allowance], rate: Rate) -> Access:
    each = [allowance.limit(Access(caller, rate)) for allowance in allowances] or [Access(caller, rate)]
    scopes = [access.agents for access in each if access.agents is not None]
    slots = [access.concurrency for access in each if access.concurrency is not None]
    budgets = [access.daily_cost for access in each if access.daily_cost is not None]
    return Access(
        caller,
        rate=max((access.rate for access in each), key=lambda rate: rate.count / rate.seconds),
        agents=frozenset().union(*scopes) if len(scopes) == len(each) else None,
        concurrency=max(slots) if len(slots) == len(each) else None,
        daily_cost=max(budgets) if len(budgets) == len(each) else None,
    )
